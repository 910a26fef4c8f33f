// A list of any length, of which only the rows in sight exist.
import {element} from 'd4r/dom.js';
import {clamp} from 'd4r/format.js';

// Browsers cannot lay out much taller elements, so the scroll bar of a longer list moves in proportion.
const tallest = 8e6;

export class Scroller {
    /**
     * @param {number} rowHeight
     * @param {(first: number, end: number) => HTMLElement[]} makeRows
     * @param {AbortSignal} signal
     */
    constructor(rowHeight, makeRows, signal) {
        this.rowHeight = rowHeight;
        this.makeRows = makeRows;
        this.count = 0;
        this.top = 0;
        this.barTop = 0;
        this.wanted = -1;
        this.rows = element('div.rows');
        this.spacer = element('div.spacer', {}, element('div.window', {}, this.rows));
        this.node = element('div.scroller', {}, this.spacer);
        this.node.addEventListener('scroll', () => {
            if (this.node.scrollTop !== this.barTop) {
                this.barTop = this.node.scrollTop;
                this.top = this.barTop * this.scale;
                this.draw();
            }
        });
        this.node.addEventListener(
            'wheel',
            (event) => {
                if (this.scale > 1 && event.deltaY !== 0) {
                    event.preventDefault();
                    this.scrollTo(this.top + event.deltaY);
                }
            },
            {passive: false},
        );
        const observer = new ResizeObserver(() => (this.wanted >= 0 ? this.reveal(this.wanted) : this.draw()));
        observer.observe(this.node);
        signal.addEventListener('abort', () => observer.disconnect());
    }

    get scale() {
        const height = this.count * this.rowHeight;
        return height <= tallest ? 1 : (height - this.node.clientHeight) / (tallest - this.node.clientHeight);
    }

    /** @param {number} count */
    resize(count) {
        this.count = count;
        this.spacer.style.height = `${Math.min(count * this.rowHeight, tallest)}px`;
        this.scrollTo(this.top);
    }

    /** @param {number} top */
    scrollTo(top) {
        this.top = clamp(top, 0, Math.max(0, this.count * this.rowHeight - this.node.clientHeight));
        this.node.scrollTop = this.top / this.scale;
        this.barTop = this.node.scrollTop;
        this.draw();
    }

    /** @param {number} row */
    reveal(row) {
        const height = this.node.clientHeight;
        const top = row * this.rowHeight;
        this.wanted = height === 0 ? row : -1;
        const inSight = top >= this.top && top + this.rowHeight <= this.top + height;
        this.scrollTo(
            inSight || height === 0 ? this.top : (row - Math.floor(height / 3 / this.rowHeight)) * this.rowHeight,
        );
    }

    draw() {
        const height = this.node.clientHeight;
        const first = Math.floor(this.top / this.rowHeight);
        const end = Math.min(this.count, Math.ceil((this.top + height) / this.rowHeight));
        /** @type {HTMLElement} */ (this.rows.parentElement).style.height =
            `${Math.min(height, this.count * this.rowHeight)}px`;
        this.rows.style.transform = `translateY(${first * this.rowHeight - this.top}px)`;
        this.rows.replaceChildren(...this.makeRows(first, Math.max(first, end)));
    }
}
