// A table of dumped values as coloured cells: by their distance in ulps, or by the reference's value.
import {cssColour, rampAt, rampSwatch, shortened, Surface, themeColour, wrongRamp} from 'd4r/canvas.js';
import {element} from 'd4r/dom.js';
import {brief, clamp, count, roundStep} from 'd4r/format.js';

/** @import {Cells} from 'd4r/types.js' */

const valueRamp = [
    [44, 104, 206],
    [150, 186, 232],
    [238, 238, 238],
    [240, 176, 128],
    [200, 70, 40],
];
const axisHeight = 18;

export class HeatMap {
    /**
     * @param {Cells} cells
     * @param {boolean} byValue
     * @param {(cell: number) => void} point  Called for the cell under the pointer.
     * @param {AbortSignal} signal
     */
    constructor(cells, byValue, point, signal) {
        this.cells = cells;
        this.byValue = byValue;
        this.chosen = -1;
        this.columns = cells.column_names.length;
        const largestOf = (/** @type {(?number)[]} */ values) =>
            values.reduce((/** @type {number} */ largest, value) => Math.max(largest, Math.abs(value ?? 0)), 0);
        this.largest = largestOf(byValue ? (cells.magnitudes ?? []) : cells.ulps) || 1;
        this.left =
            14 +
            6.2 *
                Math.min(
                    24,
                    cells.row_names.reduce((longest, name) => Math.max(longest, name.length), 2),
                );
        this.rowHeight = clamp(Math.floor(480 / cells.row_names.length), 6, 20);
        this.surface = new Surface((pen) => this.paint(pen), signal);
        this.surface.node.style.height = `${axisHeight + cells.row_names.length * this.rowHeight + 2}px`;
        this.surface.node.addEventListener('pointermove', (event) => {
            const {x, y} = this.surface.pointOf(event);
            const column = Math.floor((x - this.left) / this.cellWidth);
            const row = Math.floor((y - axisHeight) / this.rowHeight);
            if (column >= 0 && column < this.columns && row >= 0 && row < cells.row_names.length) {
                point(row * this.columns + column);
            }
        });
        const ends = byValue ? [brief(-this.largest), brief(this.largest)] : ['1', `${count(this.largest)} ulp`];
        const hasScale = byValue || cells.ulps.some(Boolean);
        this.node = element(
            'section.heat-map',
            {},
            element(
                'header',
                {},
                element('h3', {}, cells.name, cells.part && ` (${cells.part})`),
                hasScale && element('span.legend', {}, ends[0], rampSwatch(byValue ? valueRamp : wrongRamp), ends[1]),
            ),
            this.surface.node,
        );
    }

    get cellWidth() {
        const width = Math.min(72, (this.surface.width - this.left - 2) / this.columns);
        return width >= 4 ? Math.floor(width) : width;
    }

    /** @param {number} cell  Or -1. */
    choose(cell) {
        if (cell !== this.chosen) {
            this.chosen = cell;
            this.surface.redraw();
        }
    }

    /**
     * @param {number} cell
     * @param {Record<string, string>} theme
     */
    colourOf(cell, theme) {
        const [ulps, value] = [this.cells.ulps[cell], this.cells.magnitudes?.[cell] ?? null];
        if (this.byValue) {
            const size = value === null ? 0 : Math.sign(value) * Math.sqrt(Math.abs(value) / this.largest);
            return value === null ? theme.skipped : cssColour(rampAt(valueRamp, 0.5 + size / 2));
        }
        if (ulps === null || ulps <= 0) {
            return ulps === null ? theme.skipped : ulps < 0 ? theme.error : theme.identical;
        }
        return cssColour(rampAt(wrongRamp, this.largest > 1 ? Math.log(ulps) / Math.log(this.largest) : 0.5));
    }

    /** @param {CanvasRenderingContext2D} pen */
    paint(pen) {
        const {cells, columns, left, rowHeight, cellWidth} = this;
        const theme = Object.fromEntries(
            ['identical', 'skipped', 'error'].map((look) => [look, themeColour(`cell-${look}`)]),
        );
        const gap = cellWidth >= 5 ? 1 : 0;
        const cornerOf = (/** @type {number} */ cell) => [
            left + (cell % columns) * cellWidth,
            axisHeight + Math.floor(cell / columns) * rowHeight,
        ];
        const textColour = themeColour('text');
        pen.font = pen.font.replace('11px', '10px');
        pen.textAlign = 'center';
        cells.ulps.forEach((ulps, cell) => {
            const [x, y] = cornerOf(cell);
            pen.fillStyle = this.colourOf(cell, theme);
            pen.fillRect(x, y, cellWidth - gap, rowHeight - 1);
            if (cellWidth >= 48 && rowHeight >= 13 && cells.reference[cell]) {
                pen.fillStyle = this.byValue ? '#111' : ulps ? '#fff' : textColour;
                pen.fillText(cells.reference[cell], x + cellWidth / 2, y + rowHeight / 2, cellWidth - 4);
            }
        });
        pen.fillStyle = themeColour('dim');
        const columnStep = 2 ** Math.max(0, Math.ceil(Math.log2(26 / cellWidth)));
        for (let column = 0; column < columns; column += columnStep) {
            pen.fillText(cells.column_names[column], left + (column + 0.5) * cellWidth, axisHeight / 2);
        }
        pen.textAlign = 'right';
        const rowStep = rowHeight >= 11 ? 1 : roundStep(11 / rowHeight);
        for (let row = 0; row < cells.row_names.length; row += rowStep) {
            pen.fillText(shortened(cells.row_names[row], 24), left - 6, axisHeight + (row + 0.5) * rowHeight);
        }
        if (this.chosen >= 0) {
            const [x, y] = cornerOf(this.chosen);
            pen.strokeStyle = textColour;
            pen.lineWidth = 2;
            pen.strokeRect(x, y, cellWidth - gap, rowHeight - 1);
        }
    }
}
