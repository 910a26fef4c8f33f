// The grid of frames by stages, coloured by error. Where launches share a cell, the worst of them shows.
import {cssColour, rampAt, rampSwatch, shortened, Surface, themeColour, withinRamp, wrongRamp} from 'd4r/canvas.js';
import {element} from 'd4r/dom.js';
import {clamp, decibels} from 'd4r/format.js';

/** @import {FrameAxis} from 'd4r/frame_axis.js' */
/** @import {Launch, Run} from 'd4r/run.js' */

const axisHeight = 18;
const characterWidth = 6.7;

/** @param {Launch} launch */
export function describeLaunch(launch) {
    const error = launch.psnr === null && launch.share ? `${launch.errorText} of written bytes` : launch.errorText;
    return `${launch.kernel.short}\nlaunch ${launch.index}, frame ${launch.frame}\n${launch.verdict}  ${error}`;
}

/** @param {Run} run */
export function gridLegend(run) {
    const present = new Set(run.launches.map((launch) => launch.look));
    const ramps = new Map([
        ['within', withinRamp],
        ['different', wrongRamp],
    ]);
    return ['recorded', 'flawed', 'identical', 'within', 'different', 'skipped', 'error']
        .filter((look) => present.has(look))
        .map((look) => {
            const ramp = ramps.get(look);
            const title = ramp && 'Darker is worse: from 100 to 20 dB, or from 0.001% to all of the written bytes';
            return element(
                'span.legend',
                {'data-verdict': look, title},
                ramp ? rampSwatch(ramp) : element('i.dot'),
                look,
            );
        });
}

export class Grid {
    /**
     * @param {Run} run
     * @param {FrameAxis} axis
     * @param {AbortSignal} signal
     */
    constructor(run, axis, signal) {
        this.run = run;
        this.axis = axis;
        /** @type {Launch | undefined} */
        this.selected = undefined;
        this.longestName = run.stages.reduce((longest, stage) => Math.max(longest, stage.name.length), 6);
        this.surface = new Surface((pen, width, height) => this.paint(pen, width, height), signal);
        this.spacer = element('div.spacer', {}, this.surface.node);
        this.node = element('div.grid', {role: 'img', 'aria-label': 'Frames by stages'}, this.spacer);
        this.node.addEventListener('scroll', () => this.surface.redraw());
        const observer = new ResizeObserver(() => {
            this.surface.node.style.height = `${this.node.clientHeight}px`;
            this.spacer.style.height = `${axisHeight + run.stages.length * this.rowHeight}px`;
        });
        observer.observe(this.node);
        signal.addEventListener('abort', () => observer.disconnect());
        axis.attach(
            this.surface,
            () => this.area,
            (point) => run.select(this.launchAt(point)),
        );
        this.surface.explainWith((point) => {
            const launch = this.launchAt(point);
            return launch ? describeLaunch(launch) : null;
        });
    }

    get rowHeight() {
        return clamp(Math.floor((this.node.clientHeight - axisHeight - 2) / this.run.stages.length), 13, 24);
    }

    get area() {
        const left = Math.round(Math.min(this.longestName * characterWidth + 20, this.surface.width / 3));
        const width = Math.min(this.surface.width - left - 16, this.axis.span * 160);
        // Frames that share a cell, so that none is too thin to see.
        return {left, width, group: Math.max(1, Math.ceil((3 * this.axis.span) / width))};
    }

    /**
     * The worst launch of each cell in sight, by the cell's first column.
     * @param {number} stage
     */
    cellsOf(stage) {
        const {group} = this.area;
        const {start, span} = this.axis;
        /** @type {Map<number, Launch>} */
        const cells = new Map();
        for (const launch of this.run.stages[stage]?.launches ?? []) {
            const column = launch.column - (launch.column % group);
            if (column + group > start && column < start + span && launch.rank > (cells.get(column)?.rank ?? -1)) {
                cells.set(column, launch);
            }
        }
        return cells;
    }

    /** @param {{x: number, y: number}} point */
    launchAt({x, y}) {
        const {left, width, group} = this.area;
        const column = Math.floor(this.axis.start + ((x - left) * this.axis.span) / width);
        const stage = Math.floor((y - axisHeight + this.node.scrollTop) / this.rowHeight);
        return x < left || y < axisHeight ? undefined : this.cellsOf(stage).get(column - (column % group));
    }

    /** @param {Launch | undefined} launch */
    show(launch) {
        this.selected = launch;
        if (launch) {
            this.axis.reveal(launch.column);
            const top = launch.stage * this.rowHeight;
            const least = top + this.rowHeight + axisHeight - this.node.clientHeight;
            this.node.scrollTop = clamp(this.node.scrollTop, Math.min(least, top), top);
        }
    }

    /**
     * @param {CanvasRenderingContext2D} pen
     * @param {number} fullWidth
     * @param {number} height
     */
    paint(pen, fullWidth, height) {
        const {run, axis, rowHeight, selected} = this;
        const {left, width, group} = this.area;
        const scale = width / axis.span;
        const cellWidth = scale * group;
        const gap = cellWidth >= 8 ? 1 : 0;
        const colours = Object.fromEntries(
            ['identical', 'recorded', 'skipped', 'flawed', 'error'].map((look) => [look, themeColour(`cell-${look}`)]),
        );
        const [textColour, dimColour] = [themeColour('text'), themeColour('dim')];
        const xOf = (/** @type {number} */ column) =>
            clamp(Math.round(left + (column - axis.start) * scale), left, left + width);
        const yOf = (/** @type {number} */ stage) => axisHeight + stage * rowHeight - this.node.scrollTop;

        for (
            let stage = Math.floor(this.node.scrollTop / rowHeight);
            run.stages[stage] && yOf(stage) < height;
            ++stage
        ) {
            const y = yOf(stage);
            pen.font = pen.font.replace('10px', '11px');
            pen.textAlign = 'right';
            pen.fillStyle = stage === selected?.stage ? textColour : dimColour;
            pen.fillText(
                shortened(run.stages[stage].name, Math.max(6, Math.floor((left - 14) / characterWidth))),
                left - 8,
                y + rowHeight / 2,
            );
            pen.font = pen.font.replace('11px', '10px');
            pen.textAlign = 'center';
            for (const [column, launch] of this.cellsOf(stage)) {
                const [x, end] = [xOf(column), xOf(column + group)];
                const ramp = launch.look === 'within' ? withinRamp : wrongRamp;
                pen.fillStyle = colours[launch.look] ?? cssColour(rampAt(ramp, launch.severity));
                pen.fillRect(x, y, end - x - gap, rowHeight - 1);
                const label = end - x >= 58 || launch.psnr === null ? launch.errorText : decibels(launch.psnr, 0);
                if (end - x >= 40 && label) {
                    pen.fillStyle = launch.severity > 0.5 ? '#fff' : '#1a1206';
                    pen.fillText(label, (x + end) / 2, y + rowHeight / 2);
                }
            }
        }
        if (selected) {
            const column = selected.column - (selected.column % group);
            pen.strokeStyle = textColour;
            pen.lineWidth = 2;
            if (xOf(column + group) > xOf(column)) {
                pen.strokeRect(
                    xOf(column),
                    yOf(selected.stage),
                    xOf(column + group) - xOf(column) - gap,
                    rowHeight - 1,
                );
            }
        }
        pen.clearRect(0, 0, fullWidth, axisHeight - 1);
        pen.fillStyle = dimColour;
        pen.textAlign = 'center';
        axis.ticks(width).forEach(({x, label}) => pen.fillText(label, left + x, axisHeight / 2));
    }
}
