// One two-dimensional slice of an image on one or two sides: loading it, and its texels' values.
import {bitsAt, elementTypes, floatOf, valueText} from 'd4r/numbers.js';
import {isServed, loadBytes, loadExcerpt} from 'd4r/source.js';

/** @import {ImageLayout, PatchPlace, ResourceContext, TexelFormat} from 'd4r/types.js' */

/**
 * @typedef {PatchPlace & {bytes: Uint8Array[], values: Float32Array[], picks: ?Uint16Array}} Patch
 *   Bytes and values by side. Picks are each sample's x and y within its square.
 *
 * @typedef {object} Picture
 * @property {TexelFormat} format
 * @property {number} width
 * @property {number} height
 * @property {number} level
 * @property {number} slice
 * @property {number} sides
 * @property {Patch[]} patches  The first covers all of it; an exact part may follow.
 */

/** @type {Float32Array | undefined} */
let halves;

/**
 * @param {TexelFormat} format
 * @param {number} word
 * @param {number} channel
 */
function packedValue(format, word, channel) {
    const {shift, bits} = format.fields[channel];
    const top = (1 << bits) - 1;
    const code = (word >>> shift) & top;
    if (bits === 0 || format.kind === 'unorm') {
        return bits === 0 ? 1 : code / top;
    }
    return format.name === 'rgb9_e5' ? code * 2 ** ((word >>> 27) - 24) : halfValues()[code << (15 - bits)];
}

function halfValues() {
    return (halves ??= new Float32Array(65536).map((_, code) => floatOf(elementTypes.f16, BigInt(code))));
}

/**
 * @param {TexelFormat} format
 * @param {Uint8Array} bytes  A whole ArrayBuffer.
 */
function decode(format, {buffer}) {
    if (format.kind === 'floating' && format.bits === 32) {
        return new Float32Array(buffer);
    }
    if (format.fields.length > 0) {
        const words = new Uint32Array(buffer);
        const {channels} = format;
        return new Float32Array(channels * words.length).map((_, at) =>
            packedValue(format, words[Math.floor(at / channels)], at % channels),
        );
    }
    const isSigned = format.kind === 'signed' || format.kind === 'snorm';
    const arrays = isSigned ? [Int8Array, Int16Array, Int32Array] : [Uint8Array, Uint16Array, Uint32Array];
    const codes = new arrays[format.bits >> 4](/** @type {ArrayBuffer} */ (buffer));
    const values = new Float32Array(codes);
    if (format.kind === 'floating') {
        const table = halfValues();
        for (let at = 0; at < codes.length; ++at) {
            values[at] = table[codes[at]];
        }
    } else if (format.kind.endsWith('norm')) {
        const top = 2 ** (format.bits - Number(isSigned)) - 1;
        for (let at = 0; at < codes.length; ++at) {
            values[at] = Math.max(-1, codes[at] / top);
        }
    }
    return values;
}

/**
 * Undoes the packing that viewer/patches.h describes.
 * @param {Uint8Array} packed
 * @param {PatchPlace} place
 * @param {number} texelBytes
 * @param {number} sides
 */
function unpack(packed, place, texelBytes, sides) {
    const count = place.columns * place.rows;
    const bytes = Array.from({length: sides}, () => new Uint8Array(count * texelBytes));
    const picks = place.step > 1 ? new Uint8Array(4 * count) : null;
    let from = 0;
    bytes.forEach((side, number) => {
        for (let plane = 0; plane < texelBytes; ++plane) {
            for (let at = plane; at < side.length; at += texelBytes) {
                side[at] = packed[from++] + (number > 0 ? bytes[0][at] : at < texelBytes ? 0 : side[at - texelBytes]);
            }
        }
    });
    for (let plane = 0; picks && plane < 4; ++plane) {
        for (let at = plane; at < picks.length; at += 4) {
            picks[at] = packed[from++];
        }
    }
    return {bytes, picks: picks && new Uint16Array(picks.buffer)};
}

/**
 * @param {ResourceContext} context
 * @param {ImageLayout} layout
 * @param {number} level  A report has only one level and slice, and gives that one.
 * @param {number} slice
 * @returns {Promise<Picture>}
 */
export async function loadPicture(context, {format, levels}, level, slice) {
    const decoded = (/** @type {Uint8Array[]} */ bytes) => bytes.map((side) => decode(format, side));
    if (!isServed) {
        const excerpt = await loadExcerpt(context);
        const patches = await Promise.all(
            excerpt.patches.map(async (place) => {
                const {bytes, picks} = unpack(await loadBytes(place.item), place, format.bytes, excerpt.sides);
                return {...place, bytes, picks, values: decoded(bytes)};
            }),
        );
        return {
            ...levels[excerpt.level],
            format,
            level: excerpt.level,
            slice: excerpt.slice,
            sides: excerpt.sides,
            patches,
        };
    }
    const {offset, width, height, row_pitch: pitch} = levels[level];
    const rowBytes = width * format.bytes;
    const range = `${offset + slice * height * pitch}/${(height - 1) * pitch + rowBytes}`;
    const bytes = await Promise.all(
        context.sides.map(async (side) => {
            const rows = await loadBytes(
                `bytes/${context.row}/${context.resource.id}/${side}/${range}`,
                context.signal,
            );
            for (let y = 1; pitch !== rowBytes && y < height; ++y) {
                rows.copyWithin(y * rowBytes, y * pitch, y * pitch + rowBytes);
            }
            return pitch === rowBytes ? rows : rows.slice(0, height * rowBytes);
        }),
    );
    const patch = {x: 0, y: 0, columns: width, rows: height, step: 1, bytes, values: decoded(bytes), picks: null};
    return {format, width, height, level, slice, sides: bytes.length, patches: [patch]};
}

/**
 * An item that holds a u32 step and then one packed overview.
 * @param {string} name
 * @param {ImageLayout} layout
 * @param {AbortSignal} signal
 * @returns {Promise<Picture>}
 */
export async function loadOverview(name, {format, levels: [{width, height}]}, signal) {
    const item = await loadBytes(name, signal);
    const step = new DataView(item.buffer).getUint32(0, true);
    const place = {x: 0, y: 0, columns: Math.ceil(width / step), rows: Math.ceil(height / step), step};
    const {bytes, picks} = unpack(item.subarray(4), place, format.bytes, 1);
    const patch = {...place, bytes, picks, values: [decode(format, bytes[0])]};
    return {format, width, height, level: 0, slice: 0, sides: 1, patches: [patch]};
}

/**
 * The pixel that one of a patch's samples is.
 * @param {Patch} patch
 * @param {number} sample
 */
export function pixelOf(patch, sample) {
    return {
        x: patch.x + (sample % patch.columns) * patch.step + (patch.picks?.[2 * sample] ?? 0),
        y: patch.y + Math.floor(sample / patch.columns) * patch.step + (patch.picks?.[2 * sample + 1] ?? 0),
    };
}

/**
 * The finest sample that stands for a pixel.
 * @param {Picture} picture
 * @param {number} x
 * @param {number} y
 */
export function sampleAt(picture, x, y) {
    for (const patch of x < picture.width && y < picture.height ? [...picture.patches].reverse() : []) {
        const [column, row] = [Math.floor((x - patch.x) / patch.step), Math.floor((y - patch.y) / patch.step)];
        if (column >= 0 && column < patch.columns && row >= 0 && row < patch.rows) {
            return {patch, sample: row * patch.columns + column};
        }
    }
    return null;
}

/**
 * A channel's stored bits, their type, and the value that they stand for.
 * @param {TexelFormat} format
 * @param {Patch} patch
 * @param {number} side
 * @param {number} sample
 * @param {number} channel
 */
export function channelAt(format, patch, side, sample, channel) {
    const texel = bitsAt(patch.bytes[side], sample * format.bytes, format.bytes);
    const field = format.fields[channel] ?? {shift: channel * format.bits, bits: format.bits};
    const bits = BigInt.asUintN(field.bits, texel >> BigInt(field.shift));
    const letter = {floating: 'f', signed: 'i', snorm: 'i', unsigned: 'u', unorm: 'u'}[format.kind];
    const type = elementTypes[`${letter}${format.bits}`] ?? elementTypes.u32;
    const value = patch.values[side][sample * format.channels + channel];
    const isRounded = format.kind.endsWith('norm') || format.fields.length > 0;
    return {bits, type, text: isRounded ? String(Number(value.toFixed(5))) : valueText(type, bits)};
}
