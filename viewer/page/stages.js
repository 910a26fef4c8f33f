// A launch's stage dumps: their list, and the chosen one as a heat map of lanes by registers and as a matrix.
import {element, facts, fill, menu, messageOf, placeholder, section, segments} from 'd4r/dom.js';
import {count} from 'd4r/format.js';
import {HeatMap} from 'd4r/heat_map.js';
import {hasItem, isServed, loadJson} from 'd4r/source.js';
import {bindKeys, choiceSetting, go, setting} from 'd4r/state.js';

/** @import {Context, Stage, StageSample} from 'd4r/types.js' */

/**
 * @param {Context} context
 * @param {Stage} stage
 * @param {HTMLElement} readout
 */
async function sampleView({run, row, detail, signal}, stage, readout) {
    const name = `stage/${run.number}/${row}/${detail.stages.indexOf(stage)}`;
    if (!hasItem(name)) {
        throw new Error('It has no values, or they were left out to keep the report within --html-limit.');
    }
    /** @type {StageSample} */
    const data = await loadJson(
        isServed && /^\d+$/.test(setting('sample')) ? `${name}/${setting('sample')}` : name,
        signal,
    );
    const colourings = [...(data.sides.length === 2 ? ['ulps'] : []), ...(data.withheld ? [] : ['value'])];
    const colouring = choiceSetting('colour', colourings);
    const point = (/** @type {number} */ number, /** @type {number} */ cell) => {
        const {name: title, row_names: rows, column_names: columns, ulps, reference, replay} = data.tables[number];
        const [rowName, columnName] = [rows[Math.floor(cell / columns.length)], columns[cell % columns.length]];
        const missing = data.withheld && ulps[cell] !== null ? 'withheld' : 'none';
        const thread = Number(columnName);
        maps.forEach((map, other) => map.choose(other === number ? cell : -1));
        fill(
            readout,
            section(
                title === 'Matrix' ? `Row ${rowName}, column ${columnName}` : rowName,
                facts([
                    ['Thread', title !== 'Matrix' && `${thread} (warp ${thread >> 5}, lane ${thread & 31})`],
                    ['Reference', reference[cell] ?? missing],
                    ['Replay', data.sides.length === 2 && (replay[cell] ?? missing)],
                    ['ulps', (ulps[cell] ?? 0) > 0 && count(ulps[cell] ?? 0)],
                ]),
            ),
        );
    };
    const maps = data.tables.map(
        (cells, number) => new HeatMap(cells, colouring === 'value', (cell) => point(number, cell), signal),
    );
    if (maps.length > 0) {
        point(0, Math.max(0, data.tables[0].ulps.findIndex(Boolean)));
    }
    const samples = data.samples.map((label, number) => /** @type {[string, string]} */ ([String(number), label]));
    const remark = data.withheld
        ? 'Registers can hold weights, so a report has only the first differing values. --html-contents adds the rest.'
        : data.sides.join(' against ');
    return element(
        'div.view',
        {},
        element(
            'div.toolbar',
            {},
            samples.length > 1
                ? menu('Block', samples, String(data.sample), (sample) => go({sample}))
                : data.samples[0],
            colourings.length > 1 &&
                segments(
                    [
                        ['ulps', 'Difference'],
                        ['value', 'Values'],
                    ],
                    colouring,
                    (colour) => go({colour}),
                ),
        ),
        element(
            'div.page',
            {},
            stage.notes.map((note) => element('p.notice', {}, note)),
            maps.map((map) => map.node),
        ),
        element('footer', {}, element('span.remark', {}, remark)),
    );
}

/** @param {Context} context */
export async function stagesView(context) {
    const {stages} = context.detail;
    const first = context.detail.result?.probes?.first_different;
    const stage =
        stages.find(({name}) => name === setting('stage')) ??
        stages.find(({name}) => name === first) ??
        stages.find(({differing}) => differing > 0) ??
        stages[0];
    const choose = (/** @type {Stage | undefined} */ chosen) => chosen && go({stage: chosen.name, sample: null});
    const place = stages.indexOf(stage);
    bindKeys({']': () => choose(stages[place + 1]), '[': () => choose(stages[place - 1])}, context.signal);
    const list = element(
        'div.resources',
        {role: 'listbox', 'aria-label': 'Stages'},
        stages.map((item) =>
            element(
                'div.resource-row',
                {
                    role: 'option',
                    title: item.place,
                    'aria-selected': item === stage,
                    'data-verdict': item.verdict,
                    click: () => choose(item),
                },
                element('i.dot'),
                element('span.name', {}, item.name),
                element('span.note', {}, item.differing ? count(item.differing) : item.verdict.replace('_', ' ')),
            ),
        ),
    );
    requestAnimationFrame(() => list.children[place].scrollIntoView({block: 'nearest'}));
    const readout = element('div.readout');
    const content = await sampleView(context, stage, readout).catch((error) =>
        placeholder(`The values of stage ${stage.name} are not here`, messageOf(error)),
    );
    return element(
        'div.split',
        {},
        content,
        element(
            'aside',
            {},
            section('Stages', list),
            readout,
            section(
                'Stage',
                facts([
                    ['Place', stage.place],
                    ['Values', count(stage.values)],
                    ['Differing', stage.differing > 0 && count(stage.differing)],
                ]),
            ),
        ),
    );
}
