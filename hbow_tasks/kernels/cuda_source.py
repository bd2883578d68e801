"""The GPU's kernels, as cupy's `ElementwiseKernel` takes them: inputs, outputs, and C for one `i`.

One launch serves a whole batch. Its `table` has a row for each picture: the first position, the
height and the width of the grid that is read, those of the grid that is written, and a top and a
left margin. LOCATE finds the row, and the place (y, x), of a position that is written.
"""

PREAMBLE = r"""
#define LOCATE(position) \
    long long low = 0, high = pictures; \
    while (high - low > 1) { \
        const long long middle = (low + high) / 2; \
        if (table[8 * middle + 3] <= (position)) low = middle; else high = middle; \
    } \
    const long long first = table[8 * low]; \
    const int height = table[8 * low + 1], width = table[8 * low + 2]; \
    const int inner = (position) - table[8 * low + 3], written = table[8 * low + 5]; \
    const int y = inner / written, x = inner % written; \
    const int top = table[8 * low + 6], left = table[8 * low + 7]
#define WITHIN(n, end) ((n) < 0 ? 0 : (n) < (end) ? (n) : (end) - 1)
#define NEAREST(row, column) (first + WITHIN(row, height) * width + WITHIN(column, width))
"""
TABLE = "raw int64 table, int32 pictures"

KERNELS = {
    "activate": (
        "T sums, float32 scale, float32 bias",
        "float32 code",
        "code = 1.0f / (1.0f + expf(fminf(-((float)sums * scale + bias), 30.0f)));",
    ),
    # Counting the larger values needs no sort, which would make the host wait for the device.
    "rank_targets": (
        "raw float32 values, int32 length, int32 stride, raw float32 law, int32 count",
        "float32 target",
        """
        const int place = (i / stride) % length;
        const long long first = i - (long long)place * stride;
        const float own = values[i];
        int above = 0;
        for (int k = 0; k < length && above < count; ++k) {
            const float other = values[first + (long long)k * stride];
            above += other > own || (other == own && k > place);
        }
        target = above < count ? law[count - 1 - above] : 0.0f;
        """,
    ),
    "mix": (
        "T hidden, T targets, T share",
        "T mixed",
        "mixed = hidden + share * (targets - hidden);",
    ),
    "ascend": (
        "T change, T rate, T momentum",
        "T velocity, T part",
        "velocity = momentum * velocity + rate * change; part += velocity;",
    ),
    "aggregate": (
        f"{TABLE}, raw uint8 values, int32 length, raw int64 reads, int32 parts, int32 pooled, "
        "int32 stride",
        "uint8 joined",
        """
        const long long position = i / (parts * length);
        const int part = (i / length) % parts, k = i % length;
        LOCATE(position);
        unsigned char best = 0;
        for (int r = 2 * part * pooled; r < 2 * (part + 1) * pooled; r += 2) {
            const int row = y * stride + reads[r], column = x * stride + reads[r + 1];
            if (row < height && column < width) {
                const unsigned char own = values[(first + row * width + column) * length + k];
                best = own > best ? own : best;
            }
        }
        joined = best;
        """,
    ),
    "box_sums": (
        "raw int64 boxes, raw float32 hidden, int32 units, raw float32 visible, int32 kept",
        "float32 total",
        """
        const long long box = 4 * (i / (units * kept));
        const int unit = (i / kept) % units, k = i % kept;
        float sum = 0.0f;
        for (int row = 0; row < boxes[box + 1]; ++row) {
            const long long start = boxes[box] + row * boxes[box + 3];
            for (long long p = start; p < start + boxes[box + 2]; ++p) {
                sum += hidden[p * units + unit] * visible[p * kept + k];
            }
        }
        total += sum;
        """,
    ),
    "blur": (
        f"{TABLE}, raw T pixels, raw float32 taps, int32 radius, int32 down, float32 gain",
        "float32 blurred",
        """
        LOCATE(i);
        float sum = 0.0f;
        for (int t = -radius; t <= radius; ++t) {
            sum += taps[t + radius] * (float)pixels[NEAREST(y + t * down, x + t * (1 - down))];
        }
        blurred = gain * sum;
        """,
    ),
    "polar": (
        f"{TABLE}, raw float32 smooth",
        "float32 magnitude, float32 angle",
        """
        LOCATE(i);
        const float dx = 0.5f * (smooth[NEAREST(y, x + 1)] - smooth[NEAREST(y, x - 1)]);
        const float dy = 0.5f * (smooth[NEAREST(y + 1, x)] - smooth[NEAREST(y - 1, x)]);
        const float t = fminf(fabsf(dx), fabsf(dy)) / (fmaxf(fabsf(dx), fabsf(dy)) + 1e-20f);
        float a = t * (1.26732f + t * t * (-0.36756f + t * t * 0.10024f));
        a = fabsf(dy) > fabsf(dx) ? 2.0f - a : a;
        a = dx < 0.0f ? 4.0f - a : a;
        magnitude = sqrtf(dx * dx + dy * dy);
        angle = dy < 0.0f ? 8.0f - a : a;
        """,
    ),
    "oriented_cells": (
        f"{TABLE}, raw float32 magnitudes, raw float32 angles, int32 cell, int32 pitch",
        "float32 mean",
        """
        const long long position = i / 8;
        LOCATE(position);
        const int reach = cell / 2, taps = cell + 2 * reach;
        const float bin = i % 8, middle_tap = 0.5f * (taps - 1);
        float sum = 0.0f;
        for (int s = 0; s < taps; ++s) {
            const int row = top - reach + y * pitch + s;
            for (int t = 0; t < taps && 0 <= row && row < height; ++t) {
                const int column = left - reach + x * pitch + t;
                if (column < 0 || column >= width) continue;
                const long long pixel = first + row * width + column;
                const float apart = fabsf(angles[pixel] - bin);
                sum += (cell - fabsf(s - middle_tap)) * (cell - fabsf(t - middle_tap))
                    * magnitudes[pixel] * fmaxf(1.0f - fminf(apart, 8.0f - apart), 0.0f);
            }
        }
        mean = sum / ((float)cell * cell * cell * cell);
        """,
    ),
    "patches": (
        f"{TABLE}, raw float32 cells, int32 gap, int32 stride",
        "float32 bin",
        """
        const long long position = i / 128;
        LOCATE(position);
        const int row = y * stride + (i / 32) % 4 * gap, column = x * stride + (i / 8) % 4 * gap;
        bin = cells[8 * (first + row * width + column) + i % 8];
        """,
    ),
    # Six numbers a cell: the means of Y, Cb and Cr, and then those of their squares.
    "colour_moments": (
        f"{TABLE}, raw uint8 rgb, raw float32 planes, int32 cell, int32 pitch",
        "float32 moment",
        """
        const long long position = i / 6;
        LOCATE(position);
        const int plane = 3 * (i % 3);
        float sum = 0.0f;
        for (int s = 0; s < cell; ++s) {
            const long long start = 3 * (first + (top + y * pitch + s) * width + left + x * pitch);
            for (long long p = start; p < start + 3 * cell; p += 3) {
                const float value = planes[plane] * rgb[p] + planes[plane + 1] * rgb[p + 1]
                    + planes[plane + 2] * rgb[p + 2];
                sum += i % 6 < 3 ? value : value * value;
            }
        }
        moment = sum / (cell * cell);
        """,
    ),
}
