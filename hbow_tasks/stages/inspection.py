"""`hbow inspect`: the data set as a run would see it, with no store and no server."""

from concurrent.futures import ThreadPoolExecutor

from hbow.tasks.config.settings import Images
from hbow.tasks.data import twins
from hbow.tasks.data.dataset import Dataset, assemble
from hbow.tasks.data.samples import Listing, Sample
from hbow.tasks.data.survey import Survey, survey
from hbow.tasks.errors import UnreadableImageError


def inspect(listing: Listing, threads: int) -> Dataset:
    with ThreadPoolExecutor(threads) as pool:
        return assemble(listing, list(pool.map(_surveyed, listing.samples)), twins.pairs)


def _surveyed(sample: Sample) -> Survey | str:
    try:
        return survey(sample.source.decoded(Images().max_side))
    except UnreadableImageError as error:
        return str(error)
