// An image with its tools: modes, channels, exposure, zoom, and the exact values of the pixel under the pointer.
import {rampSwatch} from 'd4r/canvas.js';
import {button, element, fill, input, menu, section, segments, table, toggle} from 'd4r/dom.js';
import {brief, clamp, hex} from 'd4r/format.js';
import {ImageCanvas, readableZoom} from 'd4r/image_canvas.js';
import {ulpText} from 'd4r/numbers.js';
import {channelAt, loadPicture, pixelOf, sampleAt} from 'd4r/picture.js';
import {errorRamp, errorRange, Shading} from 'd4r/shading.js';
import {isServed} from 'd4r/source.js';
import {bindKeys, choiceSetting, go, isLinked, numberSetting, remember, setting} from 'd4r/state.js';

/** @import {Picture} from 'd4r/picture.js' */
/** @import {ImageLayout, PictureContext, ResourceContext} from 'd4r/types.js' */

const modes = ['split', 'wipe', 'flicker', 'reference', 'replay', 'difference'];
const flickerMilliseconds = 400;
// Stepping through frames keeps the zoom and the exposure, but another kind of image starts afresh.
let lastKind = '';

/** @param {Picture} picture */
function channelsOf({format}) {
    return ['rgb', ...'rgba'.slice(0, format.channels > 1 ? format.channels : 0)];
}

/** @param {Picture} picture */
function lookOf(picture) {
    const {kind} = picture.format;
    return {
        channel: choiceSetting('channel', channelsOf(picture)),
        exposure: clamp(numberSetting('exposure', 0), -24, 24),
        srgb: setting('srgb', kind === 'floating' ? '1' : '0') === '1',
        normalise: setting('range', kind.endsWith('signed') ? '1' : '0') === '1',
    };
}

class ImageView {
    /**
     * @param {PictureContext} context
     * @param {ImageLayout} layout
     * @param {Picture} picture
     */
    constructor(context, layout, picture) {
        this.context = context;
        this.layout = layout;
        this.picture = picture;
        this.names = picture.sides === context.names.length ? context.names : ['Recorded'];
        this.shading = new Shading(picture, lookOf(picture));
        this.canvas = new ImageCanvas(this.shading, this.names, () => this.showPixel(), context.signal);
        const {x, y} = this.canvas.centre;
        this.canvas.cursor = (setting('x') ? null : this.worstPixel) ?? {x: Math.floor(x), y: Math.floor(y)};
        this.toolbar = element('div.toolbar');
        this.status = element('footer');
        this.zoomText = element('span.zoom');
        this.exposureText = element('span.value');
        this.readout = element('div.readout');
        this.shownPixel = '';
        this.node = element('div.view', {}, this.toolbar, this.canvas.surface.node, this.status);
        context.inspector.append(this.readout);
        const timer = setInterval(() => {
            if (this.canvas.mode === 'flicker') {
                this.canvas.flickerSide ^= 1;
                this.canvas.surface.redraw();
            }
        }, flickerMilliseconds);
        context.signal.addEventListener('abort', () => clearInterval(timer));
        this.bindKeys();
        this.change({});
    }

    get worstPixel() {
        const patch = this.picture.patches[this.picture.patches.length - 1];
        const errors = this.picture.sides === 2 ? this.shading.errors(patch) : null;
        return errors?.values[errors.worst] ? pixelOf(patch, errors.worst) : null;
    }

    goToWorst() {
        const pixel = this.worstPixel;
        if (pixel) {
            this.canvas.cursor = pixel;
            this.canvas.look({x: pixel.x + 0.5, y: pixel.y + 0.5}, readableZoom);
        }
    }

    bindKeys() {
        const {canvas} = this;
        const expose = (/** @type {number} */ stops) => this.change({exposure: this.shading.look.exposure + stops});
        bindKeys(
            {
                ...Object.fromEntries(modes.map((mode, place) => [place + 1, () => this.change({mode})])),
                ...Object.fromEntries(
                    [...'rgba'].map((channel) => [
                        channel,
                        () => this.change({channel: setting('channel') === channel ? null : channel}),
                    ]),
                ),
                e: () => expose(0.5),
                E: () => expose(-0.5),
                x: () => this.change({nan: canvas.marksNonFinite ? 0 : null}),
                '+': () => canvas.zoomBy(2),
                '=': () => canvas.zoomBy(2),
                '-': () => canvas.zoomBy(0.5),
                0: () => canvas.look(canvas.centre, 1),
                f: () => canvas.fit(),
                w: () => this.goToWorst(),
                'Shift+ArrowLeft': () => canvas.panBy(-64, 0),
                'Shift+ArrowRight': () => canvas.panBy(64, 0),
                'Shift+ArrowUp': () => canvas.panBy(0, -64),
                'Shift+ArrowDown': () => canvas.panBy(0, 64),
            },
            this.context.signal,
        );
    }

    /**
     * @param {import('d4r/state.js').Changes} changes
     * @param {boolean} keepsTools  For a slider, which must outlive its own change.
     */
    change(changes, keepsTools = false) {
        remember(changes);
        const look = lookOf(this.picture);
        if (JSON.stringify(look) !== JSON.stringify(this.shading.look)) {
            this.shading.setLook(look);
        }
        this.canvas.mode = this.picture.sides === 2 ? choiceSetting('mode', modes) : 'reference';
        this.canvas.marksNonFinite = setting('nan') !== '0';
        this.canvas.surface.redraw();
        fill(this.exposureText, `${look.exposure > 0 ? '+' : ''}${look.exposure.toFixed(1)}`);
        if (!keepsTools) {
            this.showTools();
            this.showStatus();
        }
    }

    showTools() {
        const {canvas, picture, names} = this;
        const {look} = this.shading;
        const labels = ['Split', 'Wipe', 'Flicker', names[0], names[1], 'Difference'];
        const channels = channelsOf(picture);
        const slider = input(
            {
                type: 'range',
                min: -10,
                max: 10,
                step: 0.5,
                value: look.exposure,
                'aria-label': 'Exposure',
                change: () => slider.blur(),
                dblclick: () => this.change({exposure: null}),
            },
            'input',
            (exposure) => this.change({exposure}, true),
        );
        fill(
            this.toolbar,
            picture.sides === 2 &&
                segments(
                    modes.map((mode, place) => [mode, labels[place], `Key ${place + 1}`]),
                    canvas.mode,
                    (mode) => this.change({mode}),
                ),
            channels.length > 1 &&
                segments(
                    channels.map((name) => [name, name === 'rgb' ? 'All' : name.toUpperCase()]),
                    look.channel,
                    (channel) => this.change({channel}),
                ),
            element('label', {title: 'Exposure in stops (e, E)'}, 'EV', slider, this.exposureText),
            element(
                'div.segments',
                {},
                toggle('sRGB', 'Encode linear values for the screen', look.srgb, () =>
                    this.change({srgb: Number(!look.srgb)}),
                ),
                toggle('Range', 'Stretch the lowest and highest values to black and white', look.normalise, () =>
                    this.change({range: Number(!look.normalise)}),
                ),
                toggle('NaN', 'Mark NaNs in magenta and infinities in cyan (x)', canvas.marksNonFinite, () =>
                    this.change({nan: canvas.marksNonFinite ? 0 : null}),
                ),
            ),
            this.sliceTools(),
        );
    }

    sliceTools() {
        const {levels} = this.layout;
        const {level, slice} = this.picture;
        if (!isServed) {
            const parts = [levels.length > 1 && `level ${level}`, levels[level].slices > 1 && `slice ${slice}`];
            return parts.filter(Boolean).map((part) => element('span.dim', {}, part));
        }
        const choices = levels.map(
            ({width, height}, number) =>
                /** @type {[string, string]} */ ([String(number), `Level ${number}: ${width}×${height}`]),
        );
        return [
            levels.length > 1 && menu('Mip level', choices, String(level), (chosen) => go({level: chosen})),
            levels[level].slices > 1 &&
                element(
                    'label',
                    {},
                    'Slice',
                    input({type: 'number', min: 0, max: levels[level].slices - 1, value: slice}, 'change', (chosen) =>
                        go({slice: chosen}),
                    ),
                ),
        ];
    }

    showStatus() {
        const {canvas, picture, shading} = this;
        const [whole, exact] = picture.patches;
        const largest = picture.sides === 2 ? shading.largestError : 0;
        const hasNonFinite = whole.values.some((_, side) => shading.marks(whole, side, 0));
        const part = exact ? ' The dashed part has every pixel.' : '';
        const reduction = `Reduced ${whole.step}:1${picture.sides === 2 ? ', by worst pixels' : ''}.${part}`;
        fill(
            this.status,
            element(
                'div.segments',
                {},
                button('Fit', 'Fit the image (f)', () => canvas.fit()),
                button('1:1', 'One pixel for each (0)', () => canvas.look(canvas.centre, 1)),
                this.worstPixel && button('Worst pixel', 'Zoom in on the largest error (w)', () => this.goToWorst()),
            ),
            this.context.tools,
            this.zoomText,
            element('span.remark', {title: whole.step > 1 ? reduction : null}, whole.step > 1 && reduction),
            hasNonFinite &&
                ['nan', 'infinity'].map((kind) =>
                    element('span.legend', {}, element(`i.dot.${kind}`), kind === 'nan' ? 'NaN' : 'inf'),
                ),
            largest > 1e-40 &&
                element(
                    'span.legend',
                    {title: 'The largest error of any channel, on a logarithmic scale'},
                    `|error| ≤${brief(largest / errorRange, 2)}`,
                    rampSwatch(errorRamp),
                    brief(largest),
                ),
        );
    }

    showPixel() {
        const {cursor, zoom} = this.canvas;
        const {format, sides} = this.picture;
        fill(this.zoomText, `${Math.round(100 * zoom)}%`);
        const found = cursor && sampleAt(this.picture, cursor.x, cursor.y);
        if (!found) {
            return;
        }
        const {patch, sample} = found;
        const {x, y} = pixelOf(patch, sample);
        const title = `Pixel (${x}, ${y})${patch.step > 1 ? `, for its ${patch.step}×${patch.step}` : ''}`;
        if (title === this.shownPixel) {
            return;
        }
        this.shownPixel = title;
        const rows = [...'rgba'.slice(0, format.channels)].map((letter, channel) => {
            const values = this.names.map((_, side) => channelAt(format, patch, side, sample, channel));
            const ulps = sides === 2 ? ulpText(values[0].type, values[0].bits, values[1].bits) : '';
            return [
                element(`b.channel-${letter}`, {}, letter.toUpperCase()),
                ...values.map(({text, bits}, side) =>
                    element(
                        `div.${ulps && side === 1 ? 'differs' : ''}`,
                        {},
                        text,
                        element('small', {}, hex(bits, Math.ceil(format.bits / 4))),
                    ),
                ),
                ...(sides === 2 ? [element('span.differs', {}, ulps)] : []),
            ];
        });
        const headings = ['', ...this.names.map((name) => `>${name}`), ...(sides === 2 ? ['>ulps'] : [])];
        fill(this.readout, section(title, table(headings, rows)));
    }
}

/**
 * @param {ResourceContext} context
 * @param {ImageLayout} layout
 */
export async function imageView(context, layout) {
    const first = context.figures.first_pixel;
    const whole = (/** @type {string} */ key, /** @type {number} */ end) =>
        clamp(Math.floor(numberSetting(key, first?.[key] ?? 0)), 0, end - 1);
    const level = whole('level', layout.levels.length);
    const picture = await loadPicture(context, layout, level, whole('slice', layout.levels[level].slices));
    return pictureView(context, layout, picture);
}

/**
 * @param {PictureContext} context
 * @param {ImageLayout} layout
 * @param {Picture} picture
 */
export function pictureView(context, layout, picture) {
    context.signal.throwIfAborted();
    const kind = `${picture.width} ${picture.height} ${picture.format.name}`;
    if (!isLinked && lastKind !== kind) {
        remember({zoom: null, x: null, y: null, exposure: null, srgb: null, range: null});
    }
    lastKind = kind;
    return new ImageView(context, layout, picture).node;
}
