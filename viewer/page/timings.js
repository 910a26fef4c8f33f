// The time of each stage, as measured by --time or else from each launch's one cold run.
import {element, placeholder, section, table} from 'd4r/dom.js';
import {byteCount, count, duration, percent} from 'd4r/format.js';

/** @import {Run} from 'd4r/run.js' */
/** @typedef {Record<string, any>} Stage  As in the JSON report's "stages". */

/**
 * @param {Run} run
 * @returns {Stage[]}
 */
function coldStages(run) {
    return run.stages.flatMap(({name, launches}) => {
        const times = launches.flatMap(({seconds}) => seconds ?? []).sort((left, right) => left - right);
        const time = {median: times[times.length >> 1], fastest: times[0], slowest: times.at(-1)};
        return times.length > 0 ? [{name, count: times.length, time, kernels: []}] : [];
    });
}

/**
 * The median as a bar, and the range from the fastest to the slowest as a line.
 * @param {?Record<string, number>} time
 * @param {number} longest
 */
function bar(time, longest, kind = '') {
    if (!time) {
        return null;
    }
    const share = (/** @type {number} */ seconds) => `${Math.min(100, (100 * seconds) / longest)}%`;
    const [median, range] = [element('i.median'), element('i.range')];
    median.style.width = share(time.median);
    range.style.left = share(time.fastest);
    range.style.right = `calc(100% - ${share(time.slowest)})`;
    return element(`div.bar.${kind}`, {title: `${duration(time.fastest)} to ${duration(time.slowest)}`}, median, range);
}

/** @param {Stage[]} stages */
function kernelTable(stages) {
    const bytes = (/** @type {?number} */ value) => (value === null ? null : byteCount(value));
    const rows = stages.flatMap((stage) =>
        stage.kernels.map((/** @type {Stage} */ kernel) => [
            stage.name,
            kernel.kernel,
            kernel.seconds && duration(kernel.seconds),
            kernel.registers,
            bytes(kernel.shared_bytes),
            bytes(kernel.spill_bytes),
            kernel.occupancy && percent(kernel.occupancy),
        ]),
    );
    return (
        rows.some((row) => row.slice(2).some(Boolean)) &&
        section('Kernels', table(['Stage', 'Kernel', '>Time', '>Registers', '>Shared', '>Spills', '>Occupancy'], rows))
    );
}

/** @param {Run} run */
export function timingsView(run) {
    /** @type {Stage[]} */
    const measured = run.report.stages ?? [];
    const isMeasured = measured.some((stage) => stage.time);
    const stages = (isMeasured ? measured : coldStages(run)).filter((stage) => stage.time);
    if (stages.length === 0) {
        return placeholder('No timings', 'Archives hold no times. d4r-replay --time --html report.html measures them.');
    }
    const hasBaseline = stages.some((stage) => stage.baseline?.time);
    const longest =
        1.15 * Math.max(...stages.map((stage) => Math.max(stage.time.median, stage.baseline?.time?.median ?? 0)));
    const total = stages.reduce((sum, stage) => sum + stage.time.median * stage.count, 0);
    const rows = stages.map(({name, count: launches, time, baseline}) => [
        name,
        count(launches),
        duration(time.median),
        percent((time.median * launches) / total),
        ...(hasBaseline
            ? [
                  baseline?.time && duration(baseline.time.median),
                  baseline?.time && `${(baseline.time.median / time.median).toFixed(2)}×`,
              ]
            : []),
        [bar(time, longest), bar(baseline?.time, longest, 'baseline')],
    ]);
    const headings = [
        'Stage',
        '>Launches',
        '>Median',
        '>Share',
        ...(hasBaseline ? ['>Baseline', '>Speed-up'] : []),
        '',
    ];
    const method = isMeasured
        ? 'Each launch was timed warm, several times.'
        : 'Each launch ran once, cold; --time measures them warm.';
    return element(
        'div.page.code.timings',
        {},
        section(
            `${duration(total / run.frames.length)} a frame on ${run.report.device ?? run.report.backend}`,
            table(headings, rows),
            element('p.dim', {}, `${method} Bars are medians; lines run from the fastest to the slowest.`),
        ),
        kernelTable(measured),
    );
}
