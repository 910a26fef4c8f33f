// What the drawn views share: a canvas that follows its element, the theme's colours, ramps, dragging and tooltips.
import {element, fill} from 'd4r/dom.js';
import {clamp} from 'd4r/format.js';

export const monoFont = 'ui-monospace, "JetBrains Mono", "SF Mono", Consolas, "DejaVu Sans Mono", monospace';

/** @param {string} name  Of a variable in base.css. */
export function themeColour(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * @param {number[][]} stops  Red, green and blue, evenly spaced.
 * @param {number} position  From 0 to 1.
 */
export function rampAt(stops, position) {
    const place = clamp(position, 0, 1) * (stops.length - 1);
    const low = Math.min(Math.floor(place), stops.length - 2);
    return stops[low].map((value, channel) => Math.round(value + (stops[low + 1][channel] - value) * (place - low)));
}

/** @param {number[]} channels */
export function cssColour(channels) {
    return `rgb(${channels.join(' ')})`;
}

/** @param {number[][]} stops */
export function rampSwatch(stops) {
    const swatch = element('i.ramp');
    swatch.style.background = `linear-gradient(to right, ${stops.map(cssColour).join(', ')})`;
    return swatch;
}

export const wrongRamp = [
    [246, 190, 92],
    [240, 128, 60],
    [222, 60, 64],
    [160, 20, 72],
];
export const withinRamp = [
    [140, 196, 236],
    [52, 112, 208],
];

export class Surface {
    /**
     * @param {(pen: CanvasRenderingContext2D, width: number, height: number) => void} paint  In CSS pixels.
     * @param {AbortSignal} signal
     */
    constructor(paint, signal) {
        this.canvas = document.createElement('canvas');
        this.node = element('div.surface', {}, this.canvas);
        this.paint = paint;
        this.width = 0;
        this.height = 0;
        this.frame = 0;
        const observer = new ResizeObserver(() => this.paintNow());
        observer.observe(this.node);
        signal.addEventListener('abort', () => observer.disconnect());
    }

    redraw() {
        this.frame ||= requestAnimationFrame(() => this.paintNow());
    }

    paintNow() {
        this.frame = 0;
        this.width = this.node.clientWidth;
        this.height = this.node.clientHeight;
        const pen = this.canvas.getContext('2d');
        if (pen && this.width > 0 && this.height > 0) {
            this.canvas.width = Math.round(this.width * devicePixelRatio);
            this.canvas.height = Math.round(this.height * devicePixelRatio);
            pen.scale(devicePixelRatio, devicePixelRatio);
            pen.font = `11px ${monoFont}`;
            pen.textBaseline = 'middle';
            this.paint(pen, this.width, this.height);
        }
    }

    /** @param {MouseEvent} event */
    pointOf(event) {
        const box = this.canvas.getBoundingClientRect();
        return {x: event.clientX - box.left, y: event.clientY - box.top};
    }

    /**
     * @param {(point: {x: number, y: number}) => ?string} describe
     */
    explainWith(describe) {
        this.node.addEventListener('pointermove', (event) => showTooltip(describe(this.pointOf(event)), event));
        this.node.addEventListener('pointerleave', () => showTooltip(null));
    }
}

/**
 * @param {HTMLElement} node
 * @param {(event: PointerEvent) => (moved: PointerEvent, right: number, down: number) => void} start
 * @param {(event: PointerEvent) => void} [click]  For a press that hardly moved.
 */
export function onDrag(node, start, click) {
    node.addEventListener('pointerdown', (pressed) => {
        if (pressed.button !== 0) {
            return;
        }
        const move = start(pressed);
        const dragging = new AbortController();
        let last = pressed;
        node.setPointerCapture(pressed.pointerId);
        node.addEventListener(
            'pointermove',
            (event) => {
                move(event, event.clientX - last.clientX, event.clientY - last.clientY);
                last = event;
            },
            {signal: dragging.signal},
        );
        node.addEventListener(
            'lostpointercapture',
            () => {
                dragging.abort();
                if (Math.hypot(last.clientX - pressed.clientX, last.clientY - pressed.clientY) < 4) {
                    click?.(pressed);
                }
            },
            {signal: dragging.signal},
        );
    });
}

const tooltip = element('div.tooltip', {role: 'tooltip', hidden: ''});

/**
 * @param {?string} text
 * @param {MouseEvent} [event]
 */
export function showTooltip(text, event) {
    tooltip.hidden = !text;
    if (text && event) {
        document.body.append(fill(tooltip, text));
        const above = event.clientY + tooltip.offsetHeight + 24 > innerHeight;
        tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 8)}px`;
        tooltip.style.top = `${above ? event.clientY - tooltip.offsetHeight - 10 : event.clientY + 16}px`;
    }
}

/**
 * @param {string} text
 * @param {number} most  Characters.
 */
export function shortened(text, most) {
    return text.length <= most ? text : `${text.slice(0, most - 5)}…${text.slice(-4)}`;
}
