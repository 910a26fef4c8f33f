// A launch's resources: their list, the chosen one's figures, and its image or buffer.
import {bufferView} from 'd4r/buffer_view.js';
import {element, facts, fill, messageOf, placeholder, section, segments} from 'd4r/dom.js';
import {brief, count, decibels, percent} from 'd4r/format.js';
import {imageView} from 'd4r/image_view.js';
import {isServed} from 'd4r/source.js';
import {bindKeys, choiceSetting, go, numberSetting} from 'd4r/state.js';

/** @import {Context, Resource, ResourceContext, Side} from 'd4r/types.js' */
/** @typedef {Record<string, any>} Figures  A resource in the JSON report. */

/** @param {Figures} figures */
function headline(figures) {
    const psnr = figures.psnr ?? figures.values?.find((/** @type {Figures} */ range) => range.psnr !== null)?.psnr;
    if (!figures.differing_bytes) {
        return '';
    }
    return typeof psnr === 'number' ? decibels(psnr, 1) : percent(figures.differing_bytes / figures.written_bytes);
}

/** @param {?Figures} pixel */
function pixelText(pixel) {
    return pixel && `(${pixel.x}, ${pixel.y})`;
}

/** @param {{from: number, to: ?number, count: number}[]} bins */
function histogram(bins) {
    const most = Math.max(...bins.map((bin) => bin.count));
    return element(
        'div.histogram',
        {},
        bins.flatMap((bin) => {
            const bar = element('i');
            bar.style.width = `${(100 * bin.count) / most}%`;
            const range = bin.to === bin.from ? bin.from : bin.to === null ? `≥${bin.from}` : `${bin.from}–${bin.to}`;
            return [element('span.dim', {}, `${range} ulp`), bar, element('span', {}, count(bin.count))];
        }),
    );
}

/** @param {Figures} figures */
function figureSections(figures) {
    if (!figures.differing_bytes) {
        return [];
    }
    const some = (/** @type {number | undefined} */ value) => (value ? count(value) : null);
    const errors = (/** @type {Figures} */ of) =>
        /** @type {[string, ?string][]} */ ([
            ['PSNR', of.psnr === undefined ? null : decibels(of.psnr)],
            ['SSIM', typeof of.ssim === 'number' ? of.ssim.toFixed(6) : null],
            ['Largest error', of.largest_error ? `${brief(of.largest_error, 4)}, ${count(of.largest_ulps)} ulp` : null],
            ['NaN or inf', some(of.non_finite_mismatches ?? of.nan_mismatches + of.infinity_mismatches)],
        ]);
    const box = figures.bounding_box;
    const channelText = (/** @type {?number} */ psnr) => psnr?.toFixed(0) ?? '∞';
    const typed = (figures.values ?? []).filter((/** @type {Figures} */ range) => range.differing_values > 0);
    return [
        section(
            'Difference',
            facts([
                ...errors(figures),
                ['Pixels', some(figures.differing_pixels)],
                ['dB by channel', figures.channel_psnr?.length > 1 && figures.channel_psnr.map(channelText).join(' ')],
                ['First pixel', pixelText(figures.first_pixel)],
                ['Bounding box', box && `${box.width}×${box.height} at (${box.x}, ${box.y})`],
                ['Differing bytes', count(figures.differing_bytes)],
                ['Written bytes', count(figures.written_bytes)],
                ['Stray bytes', some(figures.stray_bytes)],
                ['Missed bytes', some(figures.missed_bytes)],
            ]),
        ),
        ...typed.map((/** @type {Figures} */ range) =>
            section(
                `${range.type} at offset ${count(range.offset)}`,
                facts([
                    ...errors(range),
                    ['Differing values', count(range.differing_values)],
                    ['Written values', count(range.written_values)],
                ]),
                histogram(range.ulp_histogram),
            ),
        ),
    ];
}

/**
 * Which two states to set against each other, and the buttons that choose.
 * @param {Context} context
 * @param {Resource} resource
 * @param {Figures} figures
 * @returns {{sides: Side[], names: string[], tools: HTMLElement[]}}
 */
function sidesOf({run}, resource, figures) {
    const pairs = [...(figures.differing_bytes ? ['sides'] : []), ...(isServed && resource.changed ? ['time'] : [])];
    const pair = choiceSetting('pair', pairs);
    const tools =
        pairs.length < 2
            ? []
            : [
                  segments(
                      [
                          ['sides', 'vs replay', 'The reference against the replay'],
                          ['time', 'vs before', 'What the reference wrote'],
                      ],
                      pair,
                      (chosen) => go({pair: chosen}),
                  ),
              ];
    if (pair === 'sides') {
        return {sides: ['reference', 'replay'], names: ['Reference', 'Replay'], tools};
    }
    return pair === 'time'
        ? {sides: ['before', 'reference'], names: ['Before', 'After'], tools}
        : {sides: ['reference'], names: [run.head.compared ? 'Reference' : 'Recorded'], tools};
}

/** @param {ResourceContext} context */
function contentView(context) {
    const {image, address} = context.resource;
    const forms = !image || (address && !isServed) ? ['values'] : isServed ? ['image', 'values'] : ['image'];
    const form = choiceSetting('as', forms);
    if (forms.length > 1) {
        context.tools.push(
            segments(
                [
                    ['image', 'Image'],
                    ['values', 'Values'],
                ],
                form,
                (as) => go({as}),
            ),
        );
    }
    return image && form === 'image' ? imageView(context, image) : bufferView(context);
}

/** @param {Context} context */
export async function resourcesView(context) {
    const {detail} = context;
    /** @type {Map<number, Figures>} */
    const results = new Map(detail.result?.resources.map((/** @type {Figures} */ figures) => [figures.id, figures]));
    const figuresOf = (/** @type {Resource} */ resource) => results.get(resource.id) ?? {};
    const interest = (/** @type {Resource} */ resource) =>
        2 * Number(resource.changed) +
        Number(Boolean(resource.image)) +
        4 * (['within', 'different'].indexOf(figuresOf(resource).verdict) + 1);
    const resources = [...detail.resources].sort((left, right) => interest(right) - interest(left));
    const resource = resources.find(({id}) => id === numberSetting('resource', -1)) ?? resources[0];
    const choose = (/** @type {Resource | undefined} */ chosen) =>
        chosen && go({resource: chosen.id, offset: null, level: null, slice: null, as: null, type: null});
    const place = resources.indexOf(resource);
    bindKeys({']': () => choose(resources[place + 1]), '[': () => choose(resources[place - 1])}, context.signal);

    const list = element(
        'div.resources',
        {role: 'listbox', 'aria-label': 'Resources'},
        resources.map((item) =>
            element(
                'div.resource-row',
                {
                    role: 'option',
                    title: `Resource ${item.id}, from ${item.route}`,
                    'aria-selected': item === resource,
                    'data-verdict': figuresOf(item).verdict ?? 'recorded',
                    click: () => choose(item),
                },
                element(`i.dot.${item.changed || figuresOf(item).differing_bytes ? '' : 'hollow'}`),
                element('span.index', {}, item.id),
                element('span.name', {}, item.title),
                element('span.note', {}, headline(figuresOf(item)) || (item.changed ? 'written' : '')),
            ),
        ),
    );
    const inspector = element('div');
    const figures = figuresOf(resource);
    const pair = sidesOf(context, resource, figures);
    const content = await contentView({
        ...context,
        ...pair,
        resource,
        figures,
        inspector,
    }).catch((error) => placeholder(`The contents of resource ${resource.id} are not here`, messageOf(error)));
    requestAnimationFrame(() => list.children[place].scrollIntoView({block: 'nearest'}));
    const about = section(
        'Resource',
        facts([
            ['Found from', resource.route],
            ['Address', resource.address],
            ['Bytes', count(resource.size)],
        ]),
    );
    return fill(
        element(pair.sides[0] === 'before' ? 'div.split.over-time' : 'div.split'),
        content,
        element('aside', {}, section('Resources', list), inspector, figureSections(figures), about),
    );
}
