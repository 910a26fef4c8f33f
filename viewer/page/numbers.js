// The element types of buffers and texels: their values, their shortest exact texts, and distances in ulps.

/**
 * @typedef {object} ElementType
 * @property {number} bytes
 * @property {boolean} signed
 * @property {number} [exponentBits]  For floating types.
 * @property {number} [digits]  Significant decimal digits that tell all of its values apart.
 */

/** @type {Record<string, ElementType>} */
export const elementTypes = {
    u8: {bytes: 1, signed: false},
    i8: {bytes: 1, signed: true},
    u16: {bytes: 2, signed: false},
    i16: {bytes: 2, signed: true},
    u32: {bytes: 4, signed: false},
    i32: {bytes: 4, signed: true},
    u64: {bytes: 8, signed: false},
    i64: {bytes: 8, signed: true},
    e4m3: {bytes: 1, signed: true, exponentBits: 4, digits: 4},
    e5m2: {bytes: 1, signed: true, exponentBits: 5, digits: 5},
    f16: {bytes: 2, signed: true, exponentBits: 5, digits: 5},
    bf16: {bytes: 2, signed: true, exponentBits: 8, digits: 4},
    f32: {bytes: 4, signed: true, exponentBits: 8, digits: 9},
    f64: {bytes: 8, signed: true, exponentBits: 11, digits: 17},
};

/**
 * @param {Uint8Array} bytes
 * @param {number} offset
 * @param {number} size
 */
export function bitsAt(bytes, offset, size) {
    let bits = 0n;
    for (let at = size - 1; at >= 0; --at) {
        bits = (bits << 8n) | BigInt(bytes[offset + at] ?? 0);
    }
    return bits;
}

/**
 * @param {ElementType} type
 * @param {bigint} bits
 */
export function floatOf(type, bits) {
    const exponentBits = type.exponentBits ?? 0;
    const fractionBits = 8 * type.bytes - 1 - exponentBits;
    const sign = bits >> BigInt(8 * type.bytes - 1) ? -1 : 1;
    const exponent = Number(BigInt.asUintN(exponentBits, bits >> BigInt(fractionBits)));
    const fraction = Number(BigInt.asUintN(fractionBits, bits)) / 2 ** fractionBits;
    const top = 2 ** exponentBits - 1;
    // e4m3 has no infinity, and only one NaN of each sign.
    if (exponent === top && (type !== elementTypes.e4m3 || fraction === 7 / 8)) {
        return fraction === 0 ? sign * Infinity : NaN;
    }
    const bias = (top - 1) / 2;
    return sign * (exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias));
}

/**
 * @param {ElementType} type
 * @param {bigint} bits
 */
export function valueText(type, bits) {
    if (!type.exponentBits) {
        return String(type.signed ? BigInt.asIntN(8 * type.bytes, bits) : bits);
    }
    const value = floatOf(type, bits);
    if (!Number.isFinite(value) || value === 0) {
        return Object.is(value, -0) ? '-0' : String(value).replace('Infinity', 'inf');
    }
    let digits = type === elementTypes.f32 ? 6 : (type.digits ?? 17);
    while (digits < 9 && type === elementTypes.f32 && Math.fround(Number(value.toPrecision(digits))) !== value) {
        ++digits;
    }
    const rounded = Number(value.toPrecision(digits));
    return Math.abs(value) < 1e-3 || Math.abs(value) >= 1e9 ? rounded.toExponential() : String(rounded);
}

/**
 * The signed steps from one value to the other, as text. Both zeros are one value.
 * @param {ElementType} type
 * @param {bigint} from
 * @param {bigint} to
 */
export function ulpText(type, from, to) {
    const width = 8 * type.bytes;
    if (from === to) {
        return '';
    }
    if (type.exponentBits && !(Number.isFinite(floatOf(type, from)) && Number.isFinite(floatOf(type, to)))) {
        return '≠';
    }
    const place = (/** @type {bigint} */ bits) => {
        if (!type.exponentBits) {
            return type.signed ? BigInt.asIntN(width, bits) : bits;
        }
        return bits >> BigInt(width - 1) ? -BigInt.asUintN(width - 1, bits) : bits;
    };
    const steps = place(to) - place(from);
    return steps > 0 ? `+${steps}` : String(steps);
}
