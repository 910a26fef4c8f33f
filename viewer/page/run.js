// The launches of one archive, laid out by frame and stage.
import {decibels, percent} from 'd4r/format.js';
import {loadJson} from 'd4r/source.js';
import {go, numberSetting} from 'd4r/state.js';

/** @import {Kernel, LaunchRow, RunHead} from 'd4r/types.js' */

/** @type {Record<string, number>} */
const verdictRanks = {identical: 0, recorded: 0, within: 1, skipped: 2, flawed: 2, different: 3, error: 4};
// Beyond this many stages in a frame, each kernel gets one row for all its launches.
const mostStages = 256;

export class Launch {
    /**
     * @param {LaunchRow} values
     * @param {number} row
     * @param {Kernel[]} kernels
     */
    constructor([index, frame, kernel, verdict, wrong, psnr, share, seconds], row, kernels) {
        this.row = row;
        this.index = index;
        this.frame = frame;
        this.kernel = kernels[kernel];
        this.verdict = verdict;
        this.wrong = wrong !== 0;
        this.psnr = psnr;
        this.share = share;
        this.seconds = seconds;
        this.stage = 0;
        this.column = 0;
        // From 0 to 1: by PSNR from 100 down to 20 dB, or else by the share of bytes from 0.001% up to all.
        const size = psnr !== null ? (100 - psnr) / 80 : share ? 1 + Math.log10(share) / 5 : -Infinity;
        this.severity = Math.max(0, Math.min(1, size));
        this.rank = Math.max(verdictRanks[verdict] ?? 2, this.wrong ? 3 : 0) + (Math.atan(size) / Math.PI + 0.5) * 0.99;
    }

    get errorText() {
        if (this.psnr !== null) {
            return decibels(this.psnr, 1);
        }
        return this.share ? percent(this.share) : '';
    }

    // A launch can be byte-identical and still fail, as by --check.
    get look() {
        return this.wrong && this.verdict !== 'error' ? 'different' : this.verdict;
    }
}

export class Run {
    /**
     * @param {number} number
     * @param {RunHead} head
     */
    static async load(number, head) {
        const {kernels, launches} = await loadJson(`launches/${number}`);
        return new Run(number, head, kernels, launches);
    }

    /**
     * @param {number} number
     * @param {RunHead} head
     * @param {Kernel[]} kernels
     * @param {LaunchRow[]} rows
     */
    constructor(number, head, kernels, rows) {
        this.number = number;
        this.head = head;
        this.report = head.report;
        this.launches = rows.map((values, row) => new Launch(values, row, kernels));
        this.frames = [...new Set(this.launches.map((launch) => launch.frame))].sort((left, right) => left - right);
        const columns = new Map(this.frames.map((frame, column) => [frame, column]));
        this.launches.forEach((launch) => (launch.column = columns.get(launch.frame) ?? 0));
        this.stages = this.findStages(true);
        if (this.stages.length > mostStages) {
            this.stages = this.findStages(false);
        }
    }

    /** @param {boolean} byOccurrence */
    findStages(byOccurrence) {
        /** @type {{name: string, launches: Launch[]}[]} */
        const stages = [];
        /** @type {Map<Kernel, {frame: number, occurrence: number, stages: number[]}>} */
        const seen = new Map();
        for (const launch of this.launches) {
            const uses = seen.get(launch.kernel) ?? {frame: -1, occurrence: 0, stages: []};
            seen.set(launch.kernel, uses);
            uses.occurrence = byOccurrence && uses.frame === launch.frame ? uses.occurrence + 1 : 0;
            uses.frame = launch.frame;
            const suffix = uses.occurrence === 0 ? '' : ` #${uses.occurrence + 1}`;
            uses.stages[uses.occurrence] ??= stages.push({name: launch.kernel.short + suffix, launches: []}) - 1;
            launch.stage = uses.stages[uses.occurrence];
            stages[launch.stage].launches.push(launch);
        }
        return stages;
    }

    /**
     * The launch that the address names, or else the first failure.
     * @returns {Launch | undefined}
     */
    get selected() {
        const index = numberSetting('launch', -1);
        const byRow = this.launches[numberSetting('row', -1)];
        return (
            (byRow?.index === index ? byRow : this.withIndex(index)) ??
            this.launches.find((launch) => launch.wrong) ??
            this.launches.find((launch) => launch.rank >= 2) ??
            this.launches.find((launch) => launch.rank >= 1) ??
            this.launches[0]
        );
    }

    /** @param {number} index */
    withIndex(index) {
        return this.launches.find((launch) => launch.index === index);
    }

    /**
     * The settings that show a launch. Unpaired launches of two archives can share an index.
     * @param {Launch} launch
     */
    settingsFor(launch) {
        const row = this.withIndex(launch.index) === launch ? null : launch.row;
        const sameStage = launch.stage === this.selected?.stage;
        return {
            page: null,
            launch: launch.index,
            row,
            offset: null,
            ...(sameStage ? {} : {resource: null, stage: null}),
        };
    }

    /** @param {Launch | undefined} launch */
    select(launch) {
        if (launch) {
            go(this.settingsFor(launch));
        }
    }

    /**
     * Selects the nearest launch in a direction that passes a test.
     * @param {1 | -1} direction
     * @param {(launch: Launch, from: Launch) => boolean} test
     */
    step(direction, test) {
        const from = this.selected;
        for (let row = (from?.row ?? 0) + direction; from && this.launches[row]; row += direction) {
            if (test(this.launches[row], from)) {
                this.select(this.launches[row]);
                return;
            }
        }
    }
}
