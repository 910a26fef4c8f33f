// Numbers in words.

const grouping = new Intl.NumberFormat('en-US');

/** @param {number} value */
export function count(value) {
    return grouping.format(value);
}

/**
 * @param {number} value
 * @param {string} singular
 */
export function counted(value, singular, plural = `${singular}s`) {
    return `${count(value)} ${value === 1 ? singular : plural}`;
}

/** @param {number} value */
export function brief(value, digits = 3) {
    if (value === 0 || !Number.isFinite(value)) {
        return String(value);
    }
    const rounded = Number(value.toPrecision(digits));
    return Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6 ? rounded.toExponential() : String(rounded);
}

/** @param {number} share */
export function percent(share) {
    return share > 0 && share < 1e-4 ? '<0.01%' : `${Number((100 * share).toPrecision(share < 0.01 ? 1 : 2))}%`;
}

/** @param {?number} psnr  Null stands for infinite, as in the JSON report. */
export function decibels(psnr, digits = 2) {
    return psnr === null ? '∞ dB' : `${psnr.toFixed(digits)} dB`;
}

/** @param {number} seconds */
export function duration(seconds) {
    if (seconds < 1e-3) {
        return `${(seconds * 1e6).toFixed(1)} µs`;
    }
    return seconds < 1 ? `${(seconds * 1e3).toFixed(2)} ms` : `${seconds.toFixed(2)} s`;
}

/** @param {number} bytes */
export function byteCount(bytes) {
    const unit = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
    return unit === 0 ? `${bytes} B` : `${(bytes / 1000 ** unit).toFixed(1)} ${'kMGT'[unit - 1]}B`;
}

/** @param {number | bigint} value */
export function hex(value, digits = 0) {
    return value.toString(16).padStart(digits, '0');
}

/** @param {string} digits */
export function bytesOfHex(digits) {
    return Uint8Array.from({length: digits.length / 2}, (_, at) => parseInt(digits.slice(2 * at, 2 * at + 2), 16));
}

/** @param {number[]} dimensions */
export function extent(dimensions) {
    const last = dimensions.findLastIndex((size) => size !== 1);
    return dimensions.slice(0, Math.max(last, 0) + 1).join('×');
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
    return Math.max(low, Math.min(high, value));
}

/**
 * The least of 1, 2, 5, 10, 20 and so on that is not below `least`.
 * @param {number} least
 */
export function roundStep(least) {
    const decade = 10 ** Math.floor(Math.log10(least));
    return decade * ([1, 2, 5].find((step) => step * decade >= least) ?? 10);
}
