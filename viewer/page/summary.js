// The run as a whole: its counts, its caveats, each stage's worst launch, and where it came from.
import {badge, element, facts, section, table} from 'd4r/dom.js';
import {count} from 'd4r/format.js';
import {addressOf} from 'd4r/state.js';

/** @import {Run} from 'd4r/run.js' */

const mostStages = 500;
const mostUnpaired = 10;

/** @param {Run} run */
function tiles(run) {
    /** @type {Map<string, number>} */
    const counts = new Map();
    run.launches.forEach(({verdict}) => counts.set(verdict, (counts.get(verdict) ?? 0) + 1));
    return element(
        'div.tiles',
        {},
        [...new Map([['frames', run.frames.length], ...counts])].map(([verdict, launches]) =>
            element('div', {'data-verdict': verdict}, element('strong', {}, count(launches)), verdict),
        ),
    );
}

/** @param {Run} run */
function stageTable(run) {
    const link = (/** @type {import('d4r/run.js').Launch | undefined} */ launch) =>
        launch && element('a', {href: addressOf({page: null, launch: launch.index})}, `launch ${launch.index}`);
    const rows = run.stages.slice(0, mostStages).map(({name, launches}) => {
        const worst = launches.reduce((left, right) => (right.rank > left.rank ? right : left));
        const wrong = launches.filter((launch) => launch.wrong);
        return [
            name,
            count(launches.length),
            wrong.length > 0 && count(wrong.length),
            link(wrong[0]),
            badge(worst.verdict),
            worst.errorText,
            link(worst),
        ];
    });
    const title =
        run.stages.length > mostStages ? `The first ${mostStages} of ${count(run.stages.length)} stages` : 'Stages';
    return section(title, table(['Stage', '>Launches', '>Wrong', 'First wrong', 'Worst', '>Error', 'At'], rows));
}

/** @param {Record<string, any>[]} launches */
function unpairedLines(launches) {
    const lines = launches
        .slice(0, mostUnpaired)
        .map(
            ({side, index, frame, kernel}) => `Only the ${side} side has launch ${index} (${kernel}, frame ${frame}).`,
        );
    return launches.length > mostUnpaired ? [...lines, `And ${count(launches.length - mostUnpaired)} more.`] : lines;
}

/**
 * @param {Run} run
 * @param {string[]} leftOut
 */
export function summaryView(run, leftOut) {
    const {report, head} = run;
    const gates = Object.entries(report.gates ?? {})
        .filter(([, value]) => value !== null && value !== false && value.length !== 0)
        .map(([name, value]) => `${name}${value === true ? '' : ` ${JSON.stringify(value)}`}`);
    const notices = (/** @type {string} */ title, /** @type {string[]} */ lines) =>
        lines.length > 0 &&
        section(
            title,
            lines.map((line) => element('p.notice', {}, line)),
        );
    return element(
        'div.page',
        {},
        tiles(run),
        notices('Before you trust the verdict', report.warnings ?? []),
        notices('Launches with no partner', unpairedLines(report.unpaired ?? [])),
        notices('Left out of this report', leftOut),
        element(
            'div.columns',
            {},
            element('div.code', {}, run.stages.length > 0 && stageTable(run)),
            element(
                'div',
                {},
                head.compared &&
                    section(
                        'Comparison',
                        facts([
                            ['Verdict', `${report.verdict}: ${report.reason}`],
                            ['Reference', head.reference_name],
                            ['Back end', report.backend],
                            ['Device', report.device],
                            ['Numerics', report.numerics],
                            ['Engine', report.engine],
                            ['Chained', report.chained && 'yes'],
                            ['Gates', gates.join(', ') || 'byte identity'],
                            ['PSNR', report.psnr_definition],
                        ]),
                    ),
                section(
                    'Recording',
                    facts([
                        ['Archive', report.archive],
                        ['Program', report.recording?.command.join(' ')],
                        ['Device', head.recorded_on],
                        ['d4r', report.tool_version],
                    ]),
                ),
            ),
        ),
    );
}
