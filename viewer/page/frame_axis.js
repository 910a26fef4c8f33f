// The range of frames that the grid and the plot both show. The wheel zooms it and dragging moves it.
import {onDrag} from 'd4r/canvas.js';
import {clamp, roundStep} from 'd4r/format.js';

/** @import {Surface} from 'd4r/canvas.js' */

export class FrameAxis {
    /** @param {number[]} frames */
    constructor(frames) {
        this.frames = frames;
        this.start = 0;
        this.span = Math.max(frames.length, 1);
        /** @type {Surface[]} */
        this.surfaces = [];
    }

    /**
     * @param {number} start
     * @param {number} span
     */
    show(start, span) {
        this.span = clamp(span, Math.min(4, this.frames.length), this.frames.length);
        this.start = clamp(start, 0, this.frames.length - this.span);
        this.surfaces.forEach((surface) => surface.redraw());
    }

    /** @param {number} column */
    reveal(column) {
        const inSight = column >= this.start && column + 1 <= this.start + this.span;
        this.show(inSight ? this.start : column - this.span / 2, this.span);
    }

    /**
     * @param {Surface} surface
     * @param {() => {left: number, width: number}} area  Where it draws the frames.
     * @param {(point: {x: number, y: number}) => void} click
     */
    attach(surface, area, click) {
        this.surfaces.push(surface);
        surface.node.addEventListener(
            'wheel',
            (event) => {
                const {left, width} = area();
                const share = (surface.pointOf(event).x - left) / width;
                if (share >= 0 && this.frames.length > 4) {
                    event.preventDefault();
                    const span = clamp(this.span * 2 ** (event.deltaY / 240), 4, this.frames.length);
                    this.show(this.start + share * (this.span - span) + (event.deltaX * this.span) / width, span);
                }
            },
            {passive: false},
        );
        onDrag(
            surface.node,
            () => (_, right) => this.show(this.start - (right * this.span) / area().width, this.span),
            (event) => click(surface.pointOf(event)),
        );
    }

    /**
     * The columns to label, and their frames' numbers.
     * @param {number} width
     */
    ticks(width) {
        const room = 14 + 7 * String(this.frames.at(-1)).length;
        const step = roundStep(Math.max(1, (room * this.span) / width));
        const ticks = [];
        for (
            let column = Math.ceil((this.start + 1) / step) * step - 1;
            column + 0.5 < this.start + this.span;
            column += step
        ) {
            ticks.push({x: ((column + 0.5 - this.start) * width) / this.span, label: String(this.frames[column])});
        }
        return ticks;
    }
}
