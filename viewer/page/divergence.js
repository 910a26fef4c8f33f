// What --bisect found: the PTX around the first wrong instruction, with its operands and both results.
import {element, facts, section, table} from 'd4r/dom.js';
import {addressOf} from 'd4r/state.js';

/** @type {Record<string, string>} */
const causes = {
    result: 'Its operands agree, and its result does not.',
    changed: 'The edited copy has another constant, modifier or operation here.',
    operand: 'It reads another value, which is itself the same on both sides.',
    guard: 'It runs on one side only.',
    branch: 'The thread goes another way here.',
    address: 'It reads or writes another place.',
    fusion: 'One side fuses this sum with a product, and the other rounds twice.',
    removed: 'The edited copy lacks it.',
    inserted: 'Only the edited copy has it.',
    order: 'It reads memory before a write that comes first on the other side.',
    fault: 'It ends the launch.',
};

/**
 * Only colours words; the line is shown whatever it holds.
 * @param {string} line
 * @param {?string} wrongRegister
 */
function highlighted(line, wrongRegister) {
    const [code, ...comment] = line.split('//');
    let hasOpcode = false;
    const words = code.split(/([\s,;{}[\]()|+]+)/).map((word) => {
        if (word.startsWith('%') || word.startsWith('@')) {
            return element(`span.${word === wrongRegister ? 'wrong' : 'register'}`, {}, word);
        }
        const isOpcode = !hasOpcode && /^[a-z.]/.test(word);
        hasOpcode ||= isOpcode;
        return isOpcode || /^-?\d/.test(word) ? element(`span.${isOpcode ? 'opcode' : 'literal'}`, {}, word) : word;
    });
    return [...words, comment.length > 0 && element('span.dim', {}, `//${comment.join('//')}`)];
}

/** @param {Record<string, any>} found  The report's "first_divergence". */
export function divergenceView(found) {
    const position = (/** @type {?number[]} */ place) => place && `(${place.join(', ')})`;
    const valueCell = (/** @type {?Record<string, any>} */ side, differs = false) =>
        side && element(`div.${differs ? 'differs' : ''}`, {}, String(side.value), element('small', {}, side.bits));
    const valueRow = (
        /** @type {string} */ role,
        /** @type {Record<string, any>} */ {name, type, expected, actual},
    ) => [
        element('span.dim', {}, role),
        name,
        type,
        valueCell(expected),
        valueCell(actual, expected?.bits !== actual?.bits),
    ];
    const rows = (found.operands ?? []).map((/** @type {Record<string, any>} */ operand) =>
        valueRow('operand', operand),
    );
    if (found.expected || found.actual) {
        rows.push(valueRow('result', {...found, name: found.register}));
    }
    const lines = (found.context ?? []).map((/** @type {{line: number, text: string}} */ {line, text}) =>
        element(
            'div',
            {'aria-current': line === found.line ? true : null},
            element('span.offset', {}, line),
            element('code', {}, highlighted(text, line === found.line ? found.register : null)),
        ),
    );
    const stageLink = found.stage && element('a', {href: addressOf({tab: 'stages', stage: found.stage})}, found.stage);
    return element(
        'div.split',
        {},
        element(
            'div.page.code',
            {},
            element('p.notice', {}, causes[found.cause] ?? `The search went down to the ${found.depth}.`),
            lines.length > 0 && section(`PTX of ${found.function ?? found.kernel}`, element('div.listing', {}, lines)),
            found.edited?.text &&
                section(
                    `${found.edited.file}, line ${found.edited.line}`,
                    element(
                        'div.listing',
                        {},
                        element(
                            'div',
                            {},
                            element('span.offset', {}, found.edited.line),
                            element('code', {}, highlighted(found.edited.text, null)),
                        ),
                    ),
                ),
            rows.length > 0 && section('Values', table(['', 'Name', 'Type', '>Reference', '>Replay'], rows)),
        ),
        element(
            'aside',
            {},
            section(
                'First divergence',
                facts([
                    ['PTX line', found.line],
                    ['Source', found.source && `${found.source.file}:${found.source.line}`],
                    ['Register', found.register],
                    ['Stage', stageLink],
                    ['Block', position(found.block)],
                    ['Thread', position(found.thread)],
                    ['Warp, lane', found.thread && `${found.warp}, ${found.lane}`],
                    ['Execution', found.execution],
                    ['ulps', found.ulps],
                    ['Confirmed', typeof found.confirmed === 'boolean' && (found.confirmed ? 'yes' : 'no')],
                ]),
            ),
            section(
                'Search',
                facts([
                    ['Followed', found.symptom],
                    ['Reference', found.expected_from],
                    ['Replay', found.actual_from],
                ]),
                (found.notes ?? []).map((/** @type {string} */ note) => element('p.dim', {}, note)),
            ),
        ),
    );
}
