// PSNR over frames: a line for each of the stages that fall lowest, and the gate.
import {Surface, themeColour} from 'd4r/canvas.js';
import {element} from 'd4r/dom.js';
import {roundStep} from 'd4r/format.js';
import {describeLaunch} from 'd4r/grid.js';

/** @import {FrameAxis} from 'd4r/frame_axis.js' */
/** @import {Launch, Run} from 'd4r/run.js' */

const mostLines = 5;
// A stage this many decibels above the lowest would only flatten the others' lines.
const widestRange = 40;
const margin = {left: 36, right: 12, top: 26, bottom: 12};
// Identical results have a lane of their own above the scale.
const laneHeight = 18;

/** @param {Run} run */
export function plottedStages(run) {
    const lowest = (/** @type {Launch[]} */ launches) =>
        launches.reduce((least, launch) => Math.min(least, launch.psnr ?? Infinity), Infinity);
    return run.stages
        .map((stage) => ({...stage, lowest: lowest(stage.launches)}))
        .filter((stage) => stage.lowest < Infinity)
        .sort((left, right) => left.lowest - right.lowest)
        .filter((stage, place, stages) => place < mostLines && stage.lowest <= stages[0].lowest + widestRange);
}

export class Plot {
    /**
     * @param {Run} run
     * @param {FrameAxis} axis
     * @param {AbortSignal} signal
     */
    constructor(run, axis, signal) {
        this.run = run;
        this.axis = axis;
        this.stages = plottedStages(run);
        /** @type {Launch | undefined} */
        this.selected = undefined;
        /** @type {{x: number, y: number, launch: Launch}[]} */
        this.points = [];
        /** @type {?number} */
        this.gate = run.report.gates?.min_psnr ?? null;
        let [low, high] = [this.gate ?? Infinity, this.gate ?? -Infinity];
        for (const {psnr} of this.stages.flatMap((stage) => stage.launches)) {
            [low, high] = [Math.min(low, psnr ?? low), Math.max(high, psnr ?? high)];
        }
        this.step = roundStep(Math.max(high - low, 4) / 4);
        this.low = Math.max(0, Math.ceil(low / this.step - 1) * this.step);
        this.high = Math.floor(high / this.step + 1) * this.step;
        this.surface = new Surface((pen, width, height) => this.paint(pen, width, height), signal);
        this.node = this.surface.node;
        this.node.classList.add('plot');
        this.legend = this.stages.map((stage, line) => {
            const dot = element('i.dot');
            dot.style.background = `var(--line-${line})`;
            return element('span.legend', {title: stage.name}, dot, element('span', {}, stage.name));
        });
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

    get area() {
        return {left: margin.left, width: this.surface.width - margin.left - margin.right};
    }

    /** @param {{x: number, y: number}} at */
    launchAt(at) {
        let [nearest, least] = [/** @type {Launch | undefined} */ (undefined), 24];
        for (const {x, y, launch} of this.points) {
            const distance = Math.hypot(x - at.x, y - at.y);
            [nearest, least] = distance < least ? [launch, distance] : [nearest, least];
        }
        return nearest;
    }

    /**
     * The lowest launch in each column of pixels, with one more beyond either end.
     * @param {Launch[]} launches
     * @param {(column: number) => number} xOf
     */
    thinned(launches, xOf) {
        const {start, span} = this.axis;
        /** @type {Map<number, Launch>} */
        const lowest = new Map();
        for (const launch of launches) {
            const hasPoint = launch.psnr !== null || launch.verdict === 'identical';
            if (hasPoint && launch.column >= start - 2 && launch.column <= start + span + 1) {
                const x = Math.round(xOf(launch.column));
                if (!lowest.has(x) || (launch.psnr ?? Infinity) < (lowest.get(x)?.psnr ?? Infinity)) {
                    lowest.set(x, launch);
                }
            }
        }
        return [...lowest.values()];
    }

    /**
     * @param {CanvasRenderingContext2D} pen
     * @param {number} fullWidth
     * @param {number} height
     */
    paint(pen, fullWidth, height) {
        const {left, width} = this.area;
        const xOf = (/** @type {number} */ column) =>
            left + ((column + 0.5 - this.axis.start) * width) / this.axis.span;
        const range = height - margin.bottom - margin.top - laneHeight;
        const yOf = (/** @type {?number} */ psnr) =>
            psnr === null
                ? margin.top
                : margin.top + laneHeight + (range * (this.high - psnr)) / (this.high - this.low);
        const [dimColour, ruleColour] = [themeColour('dim'), themeColour('border')];
        const rule = (/** @type {?number} */ psnr) => {
            pen.fillStyle = ruleColour;
            pen.fillRect(left, Math.round(yOf(psnr)), width, 1);
            pen.fillStyle = dimColour;
            pen.fillText(psnr === null ? '∞' : String(Number(psnr.toFixed(1))), left - 6, yOf(psnr) + 1);
        };
        pen.font = pen.font.replace('11px', '10px');
        pen.textAlign = 'right';
        rule(null);
        for (let psnr = this.low; psnr <= this.high + this.step / 2; psnr += this.step) {
            rule(psnr);
        }
        if (this.gate !== null) {
            pen.fillStyle = themeColour('different');
            for (let x = left; x < left + width; x += 8) {
                pen.fillRect(x, Math.round(yOf(this.gate)), 4, 1);
            }
            pen.fillText('gate', left + width, yOf(this.gate) - 7);
        }
        pen.fillStyle = dimColour;
        pen.textAlign = 'center';
        this.axis.ticks(width).forEach(({x, label}) => pen.fillText(label, left + x, 9));

        pen.rect(left, 0, fullWidth - left, height);
        pen.clip();
        if (this.selected) {
            pen.fillStyle = themeColour('selection');
            const band = Math.max(2, Math.min(24, width / this.axis.span));
            pen.fillRect(xOf(this.selected.column) - band / 2, margin.top - 8, band, height - margin.top);
        }
        this.points = [];
        pen.lineWidth = 1.5;
        pen.lineJoin = 'round';
        this.stages.forEach((stage, line) => {
            const points = this.thinned(stage.launches, xOf).map((launch) => ({
                x: xOf(launch.column),
                y: yOf(launch.psnr),
                launch,
            }));
            pen.strokeStyle = pen.fillStyle = themeColour(`line-${line}`);
            pen.beginPath();
            points.forEach(({x, y}) => pen.lineTo(x, y));
            pen.stroke();
            for (const {x, y, launch} of points.length < width / 6 ? points : []) {
                pen.beginPath();
                pen.arc(x, y, launch === this.selected ? 4.5 : 2.5, 0, 2 * Math.PI);
                pen.fill();
            }
            this.points.push(...points);
        });
    }
}
