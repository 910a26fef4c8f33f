// A launch's argument block, decoded into pointers, handles and scalars, and its textures and surfaces.
import {element, placeholder, section, table} from 'd4r/dom.js';
import {bytesOfHex, count, hex} from 'd4r/format.js';
import {bitsAt, elementTypes, floatOf, valueText} from 'd4r/numbers.js';
import {addressOf} from 'd4r/state.js';

/** @import {Context, Resource} from 'd4r/types.js' */

/**
 * @param {Resource | undefined} resource
 * @param {number} [offset]
 */
function resourceLink(resource, offset) {
    const href = resource && addressOf({tab: 'resources', resource: resource.id, offset: offset || null});
    return (
        resource && [
            element('a', {href}, `resource ${resource.id}${offset ? ` + ${count(offset)}` : ''}`),
            element('span.dim', {}, ` ${resource.title}`),
        ]
    );
}

/**
 * What eight bytes lead to, if anything. This goes by their value, as the recorder does.
 * @param {bigint} word
 * @param {Context} context
 */
function targetOf(word, context) {
    for (const resource of context.detail.resources) {
        const offset = resource.address ? word - BigInt(resource.address) : -1n;
        if (offset >= 0 && offset < resource.size) {
            return {kind: 'pointer', link: resourceLink(resource, Number(offset))};
        }
    }
    return imageOf(word, context);
}

/**
 * @param {bigint} word
 * @param {Context} context
 */
function imageOf(word, {detail}) {
    const object = detail.launch?.objects.find((/** @type {any} */ {handle}) => BigInt(handle) === word);
    return object
        ? {kind: object.kind, link: resourceLink(detail.resources.find(({id}) => id === object.resource))}
        : null;
}

/**
 * The likelier reading of a scalar, and then the other.
 * @param {bigint} bits
 * @param {number} size
 */
function readingsOf(bits, size) {
    const names = [`i${8 * size}`, ...(size > 1 ? [`f${8 * size}`] : [])];
    const magnitude = size >= 4 ? Math.abs(floatOf(elementTypes[names[1]], bits)) : 0;
    if (magnitude > 1e-12 && magnitude < 1e12) {
        names.reverse();
    }
    return names.map((name) => ({name, text: valueText(elementTypes[name], bits)}));
}

/**
 * @param {Context} context
 * @param {Record<string, any>} launch
 */
function argumentRows(context, launch) {
    const bytes = bytesOfHex(launch.arguments);
    /** @type {{offset: number, size: number}[]} */
    const parameters = launch.parameters.length > 0 ? launch.parameters : [{offset: 0, size: bytes.length}];
    // Those may have only 32 bits. CUDA's are such small numbers that integers would match all the time.
    const hasVulkanHandles = launch.objects.some((/** @type {any} */ {handle}) => BigInt(handle) >> 20n > 0n);
    const rows = [];
    for (const [number, parameter] of parameters.entries()) {
        const end = Math.min(parameter.offset + parameter.size, bytes.length);
        for (let offset = parameter.offset, size = 0; offset < end; offset += size) {
            const isWord = offset % 8 === 0 && offset + 8 <= end;
            const whole = isWord ? targetOf(bitsAt(bytes, offset, 8), context) : null;
            size =
                whole || (isWord && parameter.size === 8) ? 8 : ([4, 2, 1].find((part) => offset + part <= end) ?? 1);
            const bits = bitsAt(bytes, offset, size);
            const target = whole ?? (size === 4 && hasVulkanHandles ? imageOf(bits, context) : null);
            const [likely, other] = readingsOf(bits, size);
            const name = size === parameter.size ? number : `${number} + ${offset - parameter.offset}`;
            rows.push([
                offset,
                launch.parameters.length > 0 ? name : '',
                element('span.dim', {}, hex(bits, 2 * size)),
                element(`span.kind.${target?.kind ?? ''}`, {}, target?.kind ?? likely.name),
                target?.link ?? likely.text,
                !target && other && bits !== 0n && element('span.dim', {}, `${other.name} ${other.text}`),
            ]);
        }
    }
    return rows;
}

/** @param {Record<string, any> | undefined} sampler */
function samplerText(sampler) {
    const flags = [
        [1, 'read as integer'],
        [2, 'normalised coordinates'],
        [16, 'sRGB'],
    ]
        .filter(([bit]) => sampler?.flags & Number(bit))
        .map(([, name]) => name);
    return sampler && [sampler.filter, sampler.address_modes.join('/'), ...flags].join(', ');
}

/** @param {Context} context */
export function argumentsView(context) {
    const {launch, resources} = context.detail;
    if (!launch) {
        return placeholder('No arguments', 'What was compared holds no record of the call.');
    }
    const objects = launch.objects.map((/** @type {Record<string, any>} */ object) => [
        object.handle,
        element(`span.kind.${object.kind}`, {}, object.kind),
        resourceLink(resources.find(({id}) => id === object.resource)),
        object.storage,
        samplerText(object.sampler),
    ]);
    return element(
        'div.page.code',
        {},
        section(
            `Argument block, ${launch.arguments.length / 2} bytes`,
            table(['>Offset', 'Parameter', '>Bits', 'Looks like', 'Value', 'Or'], argumentRows(context, launch)),
            element('p.dim', {}, 'Kinds are told from the values alone: a small integer can look like a handle.'),
        ),
        objects.length > 0 &&
            section('Textures and surfaces', table(['>Handle', 'Kind', 'Over', 'Storage', 'Sampler'], objects)),
    );
}
