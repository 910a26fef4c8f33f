// A buffer's bytes on each side, in rows of 16: all of them from the server, or the few that a report holds.
import {bytesOfHex} from 'd4r/format.js';
import {isServed, loadBytes, loadExcerpt, loadJson} from 'd4r/source.js';

/** @import {ResourceContext} from 'd4r/types.js' */

export const rowBytes = 16;
const pageBytes = 65536;
const mostPages = 64;

/**
 * @typedef {{sides: Uint8Array[], known: number}} Row  `known` has a bit for each byte.
 * @typedef {{bucket_bytes: number, counts: number[]}} DifferenceMap
 * @typedef {{offset: number, reference: string, replay: string}} ByteWindow  In hexadecimal.
 */

class ServedBuffer {
    /** @param {ResourceContext} context */
    constructor(context) {
        this.context = context;
        this.name = `${context.row}/${context.resource.id}`;
        this.rowCount = Math.ceil(context.resource.size / rowBytes);
        this.isWhole = true;
        /** @type {Map<number, ?Uint8Array[]>} */
        this.pages = new Map();
        /** @type {(error?: unknown) => void} */
        this.onLoad = () => {};
    }

    /** @returns {Promise<?DifferenceMap>} */
    async loadMap() {
        const {sides, signal} = this.context;
        return sides.length === 2 ? loadJson(`map/${this.name}/${sides.join('/')}`, signal) : null;
    }

    /** @param {number} row */
    offsetOf(row) {
        return row * rowBytes;
    }

    /** @param {number} offset */
    rowOf(offset) {
        return Math.floor(offset / rowBytes);
    }

    /**
     * Null until its page has come.
     * @param {number} offset
     * @returns {?Row}
     */
    rowAt(offset) {
        const start = offset - (offset % pageBytes);
        if (!this.pages.has(start)) {
            this.loadPage(start).then(
                () => this.onLoad(),
                (error) => this.onLoad(error),
            );
        }
        const sides = this.pages.get(start)?.map((page) => page.subarray(offset - start, offset - start + rowBytes));
        return sides ? {sides, known: 2 ** sides[0].length - 1} : null;
    }

    /** @param {number} start */
    async loadPage(start) {
        const {sides, resource, signal} = this.context;
        if (this.pages.size >= mostPages) {
            this.pages.delete([...this.pages.keys()][0]);
        }
        this.pages.set(start, null);
        const size = Math.min(pageBytes, resource.size - start);
        this.pages.set(
            start,
            await Promise.all(sides.map((side) => loadBytes(`bytes/${this.name}/${side}/${start}/${size}`, signal))),
        );
    }

    /**
     * The nearest differing byte at or after an offset, or else before it.
     * @param {number} offset
     * @param {'next' | 'previous'} direction
     * @returns {Promise<?number>}
     */
    async find(offset, direction) {
        const {sides, signal} = this.context;
        return loadJson(`${direction}/${this.name}/${sides.join('/')}/${offset}`, signal);
    }
}

class ExcerptBuffer {
    /** @param {DifferenceMap & {windows: ByteWindow[], whole: boolean}} data */
    constructor(data) {
        this.map = data;
        this.isWhole = data.whole;
        /** @type {Map<number, Row>} */
        this.rows = new Map();
        /** @type {number[]} */
        this.differences = [];
        for (const window of data.windows) {
            const [reference, replay] = [bytesOfHex(window.reference), bytesOfHex(window.replay)];
            reference.forEach((byte, at) => {
                const offset = window.offset + at;
                const place = offset % rowBytes;
                const row = this.rows.get(offset - place) ?? {
                    sides: [new Uint8Array(rowBytes), new Uint8Array(rowBytes)],
                    known: 0,
                };
                this.rows.set(offset - place, row);
                row.sides[0][place] = byte;
                row.sides[1][place] = replay[at];
                row.known |= 1 << place;
                if (byte !== replay[at]) {
                    this.differences.push(offset);
                }
            });
        }
        this.offsets = [...this.rows.keys()];
        this.rowCount = this.offsets.length;
        /** @type {(error?: unknown) => void} */
        this.onLoad = () => {};
    }

    async loadMap() {
        return this.map;
    }

    /** @param {number} row */
    offsetOf(row) {
        return this.offsets[row];
    }

    /** @param {number} offset */
    rowOf(offset) {
        return Math.max(
            0,
            this.offsets.findLastIndex((start) => start <= offset),
        );
    }

    /** @param {number} offset */
    rowAt(offset) {
        return this.rows.get(offset) ?? null;
    }

    /**
     * @param {number} offset
     * @param {'next' | 'previous'} direction
     */
    async find(offset, direction) {
        const {differences} = this;
        return (
            (direction === 'next'
                ? differences.find((at) => at >= offset)
                : differences.findLast((at) => at < offset)) ?? null
        );
    }
}

/** @typedef {ServedBuffer | ExcerptBuffer} BufferData */

/**
 * @param {ResourceContext} context
 * @returns {Promise<BufferData>}
 */
export async function openBuffer(context) {
    if (isServed) {
        return new ServedBuffer(context);
    }
    return new ExcerptBuffer(await loadJson((await loadExcerpt(context)).values ?? ''));
}
