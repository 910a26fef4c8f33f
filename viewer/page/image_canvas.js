// Draws a picture in one or more panes that share a centre and a zoom, and lets the pointer move them.
import {monoFont, onDrag, Surface, themeColour} from 'd4r/canvas.js';
import {brief, clamp} from 'd4r/format.js';
import {channelAt, sampleAt} from 'd4r/picture.js';
import {numberSetting, remember} from 'd4r/state.js';

/** @import {Patch} from 'd4r/picture.js' */
/** @import {Shading} from 'd4r/shading.js' */
/** @typedef {{x: number, y: number}} Point */
/**
 * @typedef {Point & {width: number, height: number, layer: number, isLoupe?: boolean}} Pane
 *   Layers 0 and 1 are the sides. A loupe follows the pointer, at a zoom of its own.
 */

const differenceLayer = 2;
// From this zoom on, each pixel has its values written in it.
export const readableZoom = 64;
const inks = {light: ['#ffd3cf', '#c9f7cd', '#d0e3ff', '#fff'], dark: ['#7a0c0c', '#0a4a14', '#0d2a80', '#111']};

export class ImageCanvas {
    /**
     * @param {Shading} shading
     * @param {string[]} names  Of the sides.
     * @param {() => void} changed  Called when the zoom or the pixel under the pointer may have changed.
     * @param {AbortSignal} signal
     */
    constructor(shading, names, changed, signal) {
        this.shading = shading;
        this.picture = shading.picture;
        this.names = [names[0], names[1], 'Difference'];
        this.changed = changed;
        this.mode = 'reference';
        this.marksNonFinite = true;
        this.flickerSide = 0;
        this.wipe = clamp(numberSetting('wipe', 0.5), 0, 1);
        /** @type {?number} Null fits the picture to the pane. */
        this.chosenZoom = numberSetting('zoom', 0) > 0 ? clamp(numberSetting('zoom', 1), 1 / 256, 256) : null;
        this.centre = {x: numberSetting('x', this.picture.width / 2), y: numberSetting('y', this.picture.height / 2)};
        /** @type {?Point} */
        this.cursor = null;
        this.surface = new Surface((pen) => this.paint(pen), signal);
        this.surface.node.classList.add('picture');
        this.listen();
    }

    listen() {
        const {surface} = this;
        surface.node.addEventListener('pointermove', (event) => {
            const point = surface.pointOf(event);
            const {x, y} = this.placeOf(point);
            if (!this.paneAt(point).isLoupe && sampleAt(this.picture, x, y)) {
                this.cursor = {x: Math.floor(x), y: Math.floor(y)};
            }
            surface.node.style.cursor = this.isOnWipe(point) ? 'ew-resize' : '';
            surface.redraw();
        });
        surface.node.addEventListener(
            'wheel',
            (event) => {
                event.preventDefault();
                this.zoomBy(2 ** (-event.deltaY / 240), this.placeOf(surface.pointOf(event)));
            },
            {passive: false},
        );
        surface.node.addEventListener('dblclick', () => this.fit());
        onDrag(surface.node, (pressed) => {
            if (!this.isOnWipe(surface.pointOf(pressed))) {
                return (_, right, down) => this.panBy(-right, -down);
            }
            return (event) => {
                this.wipe = clamp(surface.pointOf(event).x / surface.width, 0, 1);
                remember({wipe: this.wipe.toFixed(3)});
            };
        });
    }

    /** @param {Point} point */
    isOnWipe(point) {
        return this.mode === 'wipe' && Math.abs(point.x - this.wipe * this.surface.width) < 12;
    }

    /** @returns {Pane[]} */
    get panes() {
        const {width, height} = this.surface;
        if (this.mode !== 'split') {
            const layers = {reference: 0, replay: 1, difference: differenceLayer, flicker: this.flickerSide};
            return [{x: 0, y: 0, width, height, layer: layers[/** @type {keyof layers} */ (this.mode)] ?? 0}];
        }
        const aspect = this.picture.width / this.picture.height;
        const layouts = [
            [2, 2],
            [3, 1],
            [1, 3],
        ].map(([columns, rows]) => {
            const size = {width: Math.floor((width + 2) / columns) - 2, height: Math.floor((height + 2) / rows) - 2};
            return [0, 1, differenceLayer, 1].slice(0, columns * rows).map((layer, place) => ({
                ...size,
                x: (place % columns) * (size.width + 2),
                y: Math.floor(place / columns) * (size.height + 2),
                layer,
                isLoupe: place === 3,
            }));
        });
        const shownHeight = (/** @type {Pane[]} */ [pane]) => Math.min(pane.width / aspect, pane.height);
        return layouts.reduce((best, layout) => (shownHeight(layout) > 1.1 * shownHeight(best) ? layout : best));
    }

    /** @param {Point} point */
    paneAt(point) {
        return this.panes.findLast(({x, y}) => point.x >= x && point.y >= y) ?? this.panes[0];
    }

    /** @param {Pane} pane */
    zoomOf(pane) {
        return pane.isLoupe ? readableZoom : this.zoom;
    }

    get zoom() {
        const [{width, height}] = this.panes;
        const fitting = Math.min((width - 8) / this.picture.width, (height - 8) / this.picture.height);
        return this.chosenZoom ?? clamp(fitting, 1 / 256, 128);
    }

    /**
     * Where in the picture a point of the canvas is.
     * @param {Point} point
     */
    placeOf(point) {
        const pane = this.paneAt(point);
        const [origin, zoom] = [this.originOf(pane), this.zoomOf(pane)];
        return {x: (point.x - origin.x) / zoom, y: (point.y - origin.y) / zoom};
    }

    /** @param {Pane} pane */
    originOf(pane) {
        const centre = pane.isLoupe && this.cursor ? {x: this.cursor.x + 0.5, y: this.cursor.y + 0.5} : this.centre;
        return {
            x: pane.x + Math.round(pane.width / 2 - centre.x * this.zoomOf(pane)),
            y: pane.y + Math.round(pane.height / 2 - centre.y * this.zoomOf(pane)),
        };
    }

    /**
     * @param {Point} centre
     * @param {?number} zoom
     */
    look(centre, zoom) {
        this.centre = {x: clamp(centre.x, 0, this.picture.width), y: clamp(centre.y, 0, this.picture.height)};
        this.chosenZoom = zoom;
        remember(
            zoom === null
                ? {zoom: null, x: null, y: null}
                : {zoom: Number(zoom.toPrecision(4)), x: this.centre.x.toFixed(1), y: this.centre.y.toFixed(1)},
        );
        this.surface.redraw();
    }

    fit() {
        this.look({x: this.picture.width / 2, y: this.picture.height / 2}, null);
    }

    /** @param {number} factor */
    zoomBy(factor, fixed = this.centre) {
        const zoom = clamp(this.zoom * factor, 1 / 256, 256);
        const kept = this.zoom / zoom;
        this.look({x: fixed.x + (this.centre.x - fixed.x) * kept, y: fixed.y + (this.centre.y - fixed.y) * kept}, zoom);
    }

    /**
     * @param {number} right
     * @param {number} down
     */
    panBy(right, down) {
        this.look({x: this.centre.x + right / this.zoom, y: this.centre.y + down / this.zoom}, this.zoom);
    }

    /** @param {CanvasRenderingContext2D} pen */
    paint(pen) {
        const {width, height} = this.surface;
        for (const pane of this.panes) {
            this.paintPane(pen, pane, pane.x);
        }
        if (this.mode === 'wipe') {
            const x = Math.round(this.wipe * width);
            this.paintPane(pen, {x: 0, y: 0, width, height, layer: 1}, x);
            pen.fillStyle = '#fff';
            pen.shadowColor = '#000';
            pen.shadowBlur = 3;
            pen.fillRect(x - 1, 0, 2, height);
            pen.roundRect(x - 4, height / 2 - 16, 8, 32, 4);
            pen.fill();
        }
        this.changed();
    }

    /**
     * @param {CanvasRenderingContext2D} pen
     * @param {Pane} pane
     * @param {number} left  Nothing is drawn to the left of this.
     */
    paintPane(pen, pane, left) {
        const {picture} = this;
        const zoom = this.zoomOf(pane);
        const origin = this.originOf(pane);
        const clipTo = (/** @type {[number, number, number, number]} */ ...box) => {
            pen.save();
            pen.beginPath();
            pen.rect(...box);
            pen.clip();
            pen.beginPath();
        };
        clipTo(left, pane.y, pane.x + pane.width - left, pane.height);
        pen.fillStyle = themeColour('stage');
        pen.fillRect(pane.x, pane.y, pane.width, pane.height);
        clipTo(origin.x, origin.y, picture.width * zoom, picture.height * zoom);
        picture.patches.forEach((patch) => this.paintPatch(pen, pane, patch));
        if (zoom >= readableZoom) {
            this.paintValues(pen, pane);
        }
        pen.restore();
        for (const {x, y, columns, rows} of picture.patches.slice(1)) {
            pen.strokeStyle = '#fffb';
            pen.setLineDash([4, 3]);
            pen.strokeRect(origin.x + x * zoom, origin.y + y * zoom, columns * zoom, rows * zoom);
            pen.setLineDash([]);
        }
        if (this.cursor) {
            const size = Math.max(zoom, 7);
            const [x, y] = [origin.x + (this.cursor.x + 0.5) * zoom, origin.y + (this.cursor.y + 0.5) * zoom];
            for (const [colour, grown] of /** @type {const} */ ([
                ['#000', 3],
                ['#fff', 1],
            ])) {
                pen.strokeStyle = colour;
                pen.strokeRect(x - (size + grown) / 2, y - (size + grown) / 2, size + grown, size + grown);
            }
        }
        pen.font = `600 11px ${getComputedStyle(document.body).fontFamily}`;
        const label = this.names[pane.layer] + (pane.isLoupe ? ' at the pointer' : '');
        const labelWidth = pen.measureText(label).width + 14;
        const x = this.mode === 'wipe' && pane.layer === 1 ? pane.width - labelWidth - 8 : pane.x + 8;
        pen.fillStyle = '#000b';
        pen.roundRect(x, pane.y + 8, labelWidth, 20, 4);
        pen.fill();
        pen.fillStyle = '#fff';
        pen.fillText(label, x + 7, pane.y + 18.5);
        pen.restore();
        pen.beginPath();
    }

    /**
     * @param {CanvasRenderingContext2D} pen
     * @param {Pane} pane
     * @param {Patch} patch
     */
    paintPatch(pen, pane, patch) {
        const origin = this.originOf(pane);
        const zoom = this.zoomOf(pane);
        const [x, y] = [origin.x + patch.x * zoom, origin.y + patch.y * zoom];
        const scale = zoom * patch.step;
        // A rare mark is drawn three pixels wide or more on the screen, since a smaller one is too easy to miss.
        const isDense = pane.layer === differenceLayer && this.shading.errors(patch).share > 0.002;
        const shift = scale >= 1 ? 0 : Math.ceil(Math.log2((isDense ? 1 : 3) / scale));
        const draw = (/** @type {?OffscreenCanvas} */ layer, /** @type {number} */ size) => {
            if (layer) {
                pen.imageSmoothingEnabled = size < 1;
                pen.imageSmoothingQuality = 'medium';
                pen.drawImage(layer, x, y, layer.width * size, layer.height * size);
            }
        };
        draw(this.shading.colours(patch, pane.layer % differenceLayer), scale);
        if (pane.layer === differenceLayer) {
            pen.fillStyle = '#0b0c10dd';
            pen.fillRect(x, y, patch.columns * scale, patch.rows * scale);
            draw(this.shading.difference(patch, shift), scale * 2 ** shift);
        } else if (this.marksNonFinite) {
            draw(this.shading.marks(patch, pane.layer, shift), scale * 2 ** shift);
        }
    }

    /**
     * @param {CanvasRenderingContext2D} pen
     * @param {Pane} pane
     */
    paintValues(pen, pane) {
        const {picture} = this;
        const zoom = this.zoomOf(pane);
        const origin = this.originOf(pane);
        pen.textAlign = 'center';
        for (let y = Math.floor((pane.y - origin.y) / zoom); origin.y + y * zoom < pane.y + pane.height; ++y) {
            for (let x = Math.floor((pane.x - origin.x) / zoom); origin.x + x * zoom < pane.x + pane.width; ++x) {
                const found = sampleAt(picture, x, y);
                if (found?.patch.step === 1) {
                    this.paintPixel(pen, pane, found, {x: origin.x + x * zoom, y: origin.y + y * zoom});
                }
            }
        }
    }

    /**
     * Values that differ are bold.
     * @param {CanvasRenderingContext2D} pen
     * @param {Pane} pane
     * @param {{patch: Patch, sample: number}} pixel
     * @param {Point} corner
     */
    paintPixel(pen, pane, {patch, sample}, corner) {
        const {format, sides} = this.picture;
        const zoom = this.zoomOf(pane);
        const side = pane.layer === differenceLayer ? null : pane.layer;
        const [first, end] = this.shading.channelRange;
        const size = Math.min(13, Math.round(zoom / 6.6));
        const ink = this.shading.isBright(patch, side, sample) ? inks.dark : inks.light;
        pen.fillStyle = '#0002';
        pen.fillRect(corner.x, corner.y, zoom, 1);
        pen.fillRect(corner.x, corner.y, 1, zoom);
        for (let channel = first; channel < end; ++channel) {
            const [expected, actual] = patch.values.map((values) => values[sample * format.channels + channel]);
            const differs = sides === 2 && !Object.is(expected, actual);
            const text =
                side === null
                    ? brief(differs ? actual - expected : 0)
                    : channelAt(format, patch, side, sample, channel).text;
            const line = channel - (first + end - 1) / 2;
            pen.font = `${differs ? 700 : 400} ${size}px ${monoFont}`;
            pen.fillStyle = ink[format.channels === 1 ? 3 : channel];
            pen.fillText(text, corner.x + zoom / 2, corner.y + zoom / 2 + line * (size + 2) + 1, zoom - 8);
        }
    }
}
