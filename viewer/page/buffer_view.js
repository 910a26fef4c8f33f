// A buffer as values of a chosen type, side by side, with a map of where they differ and jumps between differences.
import {openBuffer, rowBytes} from 'd4r/buffer_data.js';
import {Surface, themeColour} from 'd4r/canvas.js';
import {button, element, fill, input, menu, messageOf, section, table} from 'd4r/dom.js';
import {clamp, count, counted, hex} from 'd4r/format.js';
import {bitsAt, elementTypes, ulpText, valueText} from 'd4r/numbers.js';
import {Scroller} from 'd4r/scroller.js';
import {bindKeys, numberSetting, remember, setting} from 'd4r/state.js';

/** @import {BufferData, DifferenceMap} from 'd4r/buffer_data.js' */
/** @import {ResourceContext} from 'd4r/types.js' */

// What the bytes under the cursor are tried as while no type is chosen.
const likelyTypes = ['e4m3', 'f16', 'bf16', 'f32', 'i32'];
const typeNames = ['hex', ...Object.keys(elementTypes)];

class BufferView {
    /**
     * @param {ResourceContext} context
     * @param {BufferData} data
     */
    constructor(context, data) {
        const {signal, figures, sides} = context;
        this.context = context;
        this.data = data;
        this.offset = 0;
        /** @type {?DifferenceMap} */
        this.map = null;
        const stated = figures.values?.find((/** @type {any} */ range) => range.differing_values > 0)?.type;
        this.typeName = typeNames.includes(setting('type')) ? setting('type') : (stated ?? 'hex');
        this.scroller = new Scroller(
            20,
            (first, end) => Array.from({length: end - first}, (_, place) => this.lineFor(first + place)),
            signal,
        );
        this.strip = new Surface((pen, width, height) => this.paintMap(pen, width, height), signal);
        this.strip.node.classList.add('strip');
        this.strip.node.title = 'Where bytes differ, over the whole buffer';
        this.strip.node.addEventListener('click', (event) => {
            this.jump(Math.floor((this.strip.pointOf(event).x / this.strip.width) * context.resource.size), 'next');
        });
        this.remark = element('span.remark');
        this.readout = element('div.readout');
        context.inspector.append(this.readout);
        const hasTwo = sides.length === 2;
        const next = () => this.jump(this.offset + this.type.bytes, 'next');
        const previous = () => this.jump(this.offset, 'previous');
        const toolbar = element(
            'div.toolbar',
            {},
            menu(
                'Element type',
                typeNames.map((name) => [name, name]),
                this.typeName,
                (type) => {
                    this.typeName = type;
                    remember({type});
                    this.select(this.offset);
                },
            ),
            hasTwo &&
                element(
                    'div.segments',
                    {},
                    button('‹ Previous', 'The previous difference (D)', previous),
                    button('Next difference ›', 'The next difference (d)', next),
                ),
            input(
                {type: 'text', placeholder: 'Go to offset', 'aria-label': 'Go to offset', size: 12},
                'change',
                (value) => Number.isFinite(Number(value)) && this.select(Number(value)),
            ),
            context.tools,
        );
        const heading = element(
            'div.buffer-row.heading',
            {},
            element('span.offset', {}, 'Offset'),
            context.names.map((name) => element('div.cells', {}, name)),
        );
        this.node = element(
            'div.view.buffer',
            {},
            toolbar,
            hasTwo && this.strip.node,
            heading,
            this.scroller.node,
            element('footer', {}, this.remark),
        );
        if (hasTwo) {
            bindKeys({d: next, D: previous}, signal);
        }
        data.onLoad = (error) => (error ? this.say(messageOf(error)) : this.refresh());
        data.loadMap().then((map) => {
            this.map = map;
            this.strip.redraw();
        }, data.onLoad);
    }

    get type() {
        return elementTypes[this.typeName] ?? elementTypes.u8;
    }

    // Small floats have long texts, so a row of the data may take several lines.
    get linesPerRow() {
        const valuesPerLine = this.typeName === 'hex' ? 16 : this.type.exponentBits ? 4 : 8;
        return Math.max(1, rowBytes / (valuesPerLine * this.type.bytes));
    }

    /** @param {string} [message] */
    say(message) {
        const partial = 'Only the first differences are here. --html-contents adds more, and d4r-view shows all.';
        fill(this.remark, message ?? (this.data.isWhole ? counted(this.context.resource.size, 'byte') : partial));
    }

    /**
     * @param {number} from
     * @param {'next' | 'previous'} direction
     */
    async jump(from, direction) {
        try {
            const offset = await this.data.find(from, direction);
            if (offset !== null) {
                this.select(offset);
            } else {
                this.say(
                    `No ${direction} difference${this.data.isWhole ? '' : ' among those that this report holds'}.`,
                );
            }
        } catch (error) {
            this.say(messageOf(error));
        }
    }

    /** @param {number} offset */
    select(offset) {
        const inside = clamp(Math.floor(offset), 0, this.context.resource.size - 1);
        this.offset = inside - (inside % this.type.bytes);
        if (!this.context.signal.aborted) {
            remember({offset: this.offset});
        }
        this.say();
        const {data, linesPerRow} = this;
        const lineInRow = Math.floor(((this.offset % rowBytes) / rowBytes) * linesPerRow);
        this.scroller.resize(data.rowCount * linesPerRow);
        this.scroller.reveal(data.rowOf(this.offset) * linesPerRow + lineInRow);
        this.refresh();
    }

    /**
     * An element's bits on each side, or null where they are not at hand.
     * @param {number} offset
     */
    bitsOf(offset, {bytes: size} = this.type) {
        const place = offset % rowBytes;
        const row = this.data.rowAt(offset - place);
        const isKnown = row && (row.known >> (place + size - 1)) & 1;
        return isKnown ? row.sides.map((bytes) => bitsAt(bytes, place, size)) : null;
    }

    /** @param {bigint} bits */
    textOf(bits) {
        return this.typeName === 'hex' ? hex(bits, 2) : valueText(this.type, bits);
    }

    /** @param {number} line */
    lineFor(line) {
        const [row, part] = [Math.floor(line / this.linesPerRow), line % this.linesPerRow];
        const lineBytes = rowBytes / this.linesPerRow;
        const start = this.data.offsetOf(row) + part * lineBytes;
        const size = this.type.bytes;
        const offsets = Array.from({length: lineBytes / size}, (_, place) => start + place * size);
        const values = offsets.map((offset) => this.bitsOf(offset));
        const sides = this.context.sides.map((_, side) =>
            element(
                'div.cells',
                {},
                values.map((bits, place) => {
                    const differs = bits && bits[0] !== bits[bits.length - 1];
                    const text = bits ? this.textOf(bits[side]) : '·';
                    return element(
                        `span.${differs ? `changed-${side}` : !bits || bits[side] === 0n ? 'faint' : ''}`,
                        {
                            title: text,
                            'aria-current': offsets[place] === this.offset ? true : null,
                            click: () => this.select(offsets[place]),
                        },
                        text,
                    );
                }),
            ),
        );
        const followsGap = row > 0 && part === 0 && this.data.offsetOf(row - 1) + rowBytes < start;
        return element(
            `div.buffer-row.${followsGap ? 'gap' : ''}`,
            {},
            element('span.offset', {}, hex(start, 8)),
            sides,
        );
    }

    guesses() {
        const rows = likelyTypes.flatMap((name) => {
            const type = elementTypes[name];
            const bits = this.bitsOf(this.offset - (this.offset % type.bytes), type);
            return bits ? [[element('span.dim', {}, name), ...bits.map((value) => valueText(type, value))]] : [];
        });
        return section('Read as', table(['', ...this.context.names.map((name) => `>${name}`)], rows));
    }

    refresh() {
        const {names, resource} = this.context;
        const bits = this.bitsOf(this.offset);
        const rows = (bits ?? []).map((value, side) => [
            names[side],
            element(`span.${value !== bits?.[0] ? 'differs' : ''}`, {}, valueText(this.type, value)),
            hex(value, 2 * this.type.bytes),
        ]);
        if (bits?.length === 2 && bits[0] !== bits[1]) {
            rows.push(['ulps', ulpText(this.type, bits[0], bits[1]), '']);
        }
        const address = resource.address ? `, at 0x${hex(BigInt(resource.address) + BigInt(this.offset))}` : '';
        fill(
            this.readout,
            section(
                `Offset ${count(this.offset)}`,
                element('p.dim', {}, `Element ${count(this.offset / this.type.bytes)}${address}`),
                table(['', '>Value', '>Bits'], rows),
            ),
            this.typeName === 'hex' && this.guesses(),
        );
        this.scroller.draw();
        this.strip.redraw();
    }

    /**
     * @param {CanvasRenderingContext2D} pen
     * @param {number} width
     * @param {number} height
     */
    paintMap(pen, width, height) {
        const scale = width / this.context.resource.size;
        const bucket = this.map?.bucket_bytes ?? 1;
        pen.fillStyle = themeColour(this.context.sides[0] === 'before' ? 'faint' : 'different');
        this.map?.counts.forEach((differing, place) => {
            const bar = differing && 3 + ((height - 5) * Math.log1p(differing)) / Math.log1p(bucket);
            pen.fillRect(Math.floor(place * bucket * scale), height - bar, Math.max(2, Math.ceil(bucket * scale)), bar);
        });
        pen.fillStyle = themeColour('accent');
        pen.fillRect(Math.min(Math.floor(this.offset * scale), width - 2), 0, 2, height);
    }
}

/** @param {ResourceContext} context */
export async function bufferView(context) {
    const data = await openBuffer(context);
    // Bytes before the first that counts may differ too, by a mask or by an earlier launch's doing.
    const start = context.sides[1] === 'replay' ? (context.figures.first_offset ?? 0) : 0;
    const first = context.sides.length === 2 ? await data.find(start, 'next') : null;
    // Fails at once, with the reason, where the contents were not recorded.
    if ('loadPage' in data) {
        await data.loadPage(0);
    }
    context.signal.throwIfAborted();
    const view = new BufferView(context, data);
    view.select(numberSetting('offset', first ?? 0));
    return view.node;
}
