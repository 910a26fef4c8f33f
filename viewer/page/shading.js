// Turns a picture's values into colours: the two sides, their difference, and the marks on NaNs and infinities.
import {rampAt} from 'd4r/canvas.js';

/** @import {Patch, Picture} from 'd4r/picture.js' */

/**
 * @typedef {object} Look
 * @property {string} channel  "rgb", or one of "rgba".
 * @property {number} exposure  In stops.
 * @property {boolean} srgb
 * @property {boolean} normalise  Stretch the first side's values from black to white.
 *
 * @typedef {{values: Float32Array, columns: number, rows: number}} Field  One number for each sample.
 */

export const errorRamp = [
    [72, 48, 164],
    [200, 56, 110],
    [246, 124, 44],
    [255, 240, 140],
];
// The ramp is logarithmic, and ends at the largest error.
export const errorRange = 100;
// Stands for bits that differ where the values do not, such as the two zeros.
const leastError = 1e-44;
const [nanMark, infinityMark] = [2, 1];

const opaque = (/** @type {number[]} */ [red, green, blue]) => (255 << 24) | (blue << 16) | (green << 8) | red;
const [magenta, cyan] = [opaque([255, 0, 255]), opaque([0, 255, 255])];
const errorColours = Int32Array.from({length: 256}, (_, at) => opaque(rampAt(errorRamp, at / 255)));
const curveSize = 4096;
const curves = [false, true].map((srgb) =>
    Uint8Array.from({length: curveSize + 1}, (_, at) => {
        const linear = at / curveSize;
        return Math.round(
            255 * (!srgb ? linear : linear < 0.0031308 ? 12.92 * linear : 1.055 * linear ** (1 / 2.4) - 0.055),
        );
    }),
);

/**
 * @param {number} columns
 * @param {number} rows
 * @param {(pixels: Int32Array) => void} paint
 */
function canvasOf(columns, rows, paint) {
    const image = new ImageData(columns, rows);
    paint(new Int32Array(image.data.buffer));
    const canvas = new OffscreenCanvas(columns, rows);
    canvas.getContext('2d')?.putImageData(image, 0, 0);
    return canvas;
}

/**
 * Keeps the largest of each square, so that one wrong pixel stays in sight at any zoom.
 * @param {Field} field
 * @param {number} shift  The squares' side is 2 to this power.
 * @returns {Field}
 */
function pooled(field, shift) {
    if (shift === 0) {
        return field;
    }
    const [columns, rows] = [((field.columns - 1) >> shift) + 1, ((field.rows - 1) >> shift) + 1];
    const values = new Float32Array(columns * rows);
    for (let y = 0, from = 0; y < field.rows; ++y) {
        for (let x = 0; x < field.columns; ++x, ++from) {
            const to = (y >> shift) * columns + (x >> shift);
            values[to] = Math.max(values[to], field.values[from]);
        }
    }
    return {values, columns, rows};
}

export class Shading {
    /**
     * @param {Picture} picture
     * @param {Look} look
     */
    constructor(picture, look) {
        this.picture = picture;
        this.look = look;
        /** @type {Map<string, any>} */
        this.cache = new Map();
    }

    /** @param {Look} look */
    setLook(look) {
        for (const key of this.cache.keys()) {
            if (look.channel !== this.look.channel || key.startsWith('colours')) {
                this.cache.delete(key);
            }
        }
        this.look = look;
    }

    /**
     * @template Value
     * @param {string} key
     * @param {() => Value} make
     * @returns {Value}
     */
    cached(key, make) {
        if (!this.cache.has(key)) {
            this.cache.set(key, make());
        }
        return this.cache.get(key);
    }

    // The channels that count in the difference and the marks. Alpha does, although colours leave it out.
    get channelRange() {
        const chosen = this.look.channel === 'rgb' ? -1 : 'rgba'.indexOf(this.look.channel);
        return chosen < 0 ? [0, this.picture.format.channels] : [chosen, chosen + 1];
    }

    get valueRange() {
        return this.cached('range', () => {
            const [first, end] = this.channelRange;
            const values = this.picture.patches[0].values[0];
            let [low, high] = [Infinity, -Infinity];
            for (let channel = first; channel < Math.min(end, first + 3); ++channel) {
                for (let at = channel; at < values.length; at += this.picture.format.channels) {
                    if (Number.isFinite(values[at])) {
                        low = Math.min(low, values[at]);
                        high = Math.max(high, values[at]);
                    }
                }
            }
            return low < high ? [low, high] : [0, 1];
        });
    }

    /**
     * Gives each sample's colour, with red in the low byte.
     * @param {Patch} patch
     * @param {number} side
     * @returns {(sample: number) => number}
     */
    shader(patch, side) {
        const {channels, kind, bits} = this.picture.format;
        const fullRange = [0, kind.endsWith('signed') ? 2 ** bits - 1 : 1];
        const [low, high] = this.look.normalise ? this.valueRange : fullRange;
        const gain = (2 ** this.look.exposure * curveSize) / (high - low);
        const curve = curves[Number(this.look.srgb)];
        const values = patch.values[side];
        const [first, end] = this.channelRange;
        const level = (/** @type {number} */ at) => {
            const place = (values[at] - low) * gain;
            return place > 0 ? curve[place < curveSize ? place | 0 : curveSize] : 0;
        };
        if (end - first === 1) {
            return (sample) => level(sample * channels + first) * 0x010101;
        }
        return (sample) => {
            const at = sample * channels;
            return level(at) | (level(at + 1) << 8) | (channels > 2 ? level(at + 2) << 16 : 0);
        };
    }

    /**
     * @param {Patch} patch
     * @param {number} side
     */
    colours(patch, side) {
        return this.cached(`colours ${patch.step} ${side}`, () =>
            canvasOf(patch.columns, patch.rows, (pixels) => {
                const shade = this.shader(patch, side);
                for (let sample = 0; sample < pixels.length; ++sample) {
                    pixels[sample] = shade(sample) | (255 << 24);
                }
            }),
        );
    }

    /**
     * Whether writing on a sample has to be dark. With no side, it is in the difference.
     * @param {Patch} patch
     * @param {?number} side
     * @param {number} sample
     */
    isBright(patch, side, sample) {
        if (side === null) {
            return this.errors(patch).values[sample] > this.largestError / 6;
        }
        const colour = this.shader(patch, side)(sample);
        return 0.3 * (colour & 255) + 0.6 * ((colour >> 8) & 255) + 0.1 * (colour >> 16) > 125;
    }

    /**
     * Each sample's largest error, which is infinite where a NaN or an infinity does not match.
     * @param {Patch} patch
     * @returns {Field & {largest: number, worst: number, share: number}}
     */
    errors(patch) {
        return this.cached(`errors ${patch.step}`, () => {
            const {channels, bytes} = this.picture.format;
            const [first, end] = this.channelRange;
            const [[left, right], [leftBytes, rightBytes]] = [patch.values, patch.bytes];
            const [firstByte, endByte] =
                bytes % channels === 0 && this.picture.format.fields.length === 0
                    ? [(first * bytes) / channels, (end * bytes) / channels]
                    : [0, 0];
            const values = new Float32Array(patch.columns * patch.rows);
            let [largest, worst, differing] = [0, 0, 0];
            for (let sample = 0; sample < values.length; ++sample) {
                let error = 0;
                for (let at = sample * channels + first; at < sample * channels + end; ++at) {
                    if (left[at] !== right[at] && !(Number.isNaN(left[at]) && Number.isNaN(right[at]))) {
                        error = Math.max(error, Math.abs(left[at] - right[at]) || Infinity);
                    }
                }
                for (let at = sample * bytes + firstByte; error === 0 && at < sample * bytes + endByte; ++at) {
                    error = leftBytes[at] === rightBytes[at] ? 0 : leastError;
                }
                values[sample] = error;
                differing += error > 0 ? 1 : 0;
                worst = error > values[worst] ? sample : worst;
                largest = error > largest && error < Infinity ? error : largest;
            }
            return {values, columns: patch.columns, rows: patch.rows, largest, worst, share: differing / values.length};
        });
    }

    get largestError() {
        return Math.max(...this.picture.patches.map((patch) => this.errors(patch).largest));
    }

    /**
     * Transparent where the sides are equal.
     * @param {Patch} patch
     * @param {number} shift
     */
    difference(patch, shift) {
        return this.cached(`difference ${patch.step} ${shift}`, () => {
            const {values, columns, rows} = pooled(this.errors(patch), shift);
            const [largest, scale] = [this.largestError, 255 / Math.log(errorRange)];
            return canvasOf(columns, rows, (pixels) =>
                values.forEach((error, at) => {
                    if (error > 0) {
                        const place = Math.max(0, 255 + Math.log(error / largest) * scale);
                        pixels[at] = error === Infinity ? magenta : errorColours[place | 0];
                    }
                }),
            );
        });
    }

    /**
     * Null if every value is finite.
     * @param {Patch} patch
     * @param {number} side
     * @param {number} shift
     */
    marks(patch, side, shift) {
        const field = this.cached(`non-finite ${patch.step} ${side}`, () => {
            const {channels, kind} = this.picture.format;
            const [first, end] = this.channelRange;
            const source = patch.values[side];
            let values = null;
            for (let at = 0; kind === 'floating' && at < source.length; ++at) {
                if (!Number.isFinite(source[at]) && at % channels >= first && at % channels < end) {
                    const sample = Math.floor(at / channels);
                    values ??= new Float32Array(source.length / channels);
                    values[sample] = Math.max(values[sample], Number.isNaN(source[at]) ? nanMark : infinityMark);
                }
            }
            return values && {values, columns: patch.columns, rows: patch.rows};
        });
        return (
            field &&
            this.cached(`marks ${patch.step} ${side} ${shift}`, () => {
                const {values, columns, rows} = pooled(field, shift);
                return canvasOf(columns, rows, (pixels) =>
                    values.forEach((mark, at) => {
                        pixels[at] = mark === nanMark ? magenta : mark === infinityMark ? cyan : 0;
                    }),
                );
            })
        );
    }
}
