// One launch: its title, what went wrong, and tabs for its parts.
import {argumentsView} from 'd4r/arguments.js';
import {divergenceView} from 'd4r/divergence.js';
import {badge, element, facts, placeholder, section, segments, table} from 'd4r/dom.js';
import {byteCount, count, duration, extent} from 'd4r/format.js';
import {presentedView} from 'd4r/presented.js';
import {resourcesView} from 'd4r/resources.js';
import {hasItem, loadJson} from 'd4r/source.js';
import {stagesView} from 'd4r/stages.js';
import {addressOf, bindKeys, choiceSetting, go} from 'd4r/state.js';

/** @import {Launch, Run} from 'd4r/run.js' */
/** @import {Context, Detail} from 'd4r/types.js' */

/** @param {Detail} detail */
function problemsOf({result, launch, notes}) {
    /** @type {Record<string, any>[]} */
    const flaws = (result ?? launch)?.flaws ?? [];
    /** @type {Record<string, any>[]} */
    const findings = result?.findings ?? [];
    return [
        result?.message,
        result?.variation,
        ...(result?.exceeded_caps ?? []),
        ...findings.map(
            (finding) =>
                `PTX line ${finding.line}, block (${finding.block.join(', ')}), ` +
                `thread (${finding.thread.join(', ')}): ${finding.message}`,
        ),
        ...flaws
            .filter((flaw) => !result?.message?.includes(flaw.reason))
            .map((flaw) => `${flaw.kind}: ${flaw.reason}`),
        ...(result?.suspects ?? []),
        ...notes,
    ].filter(Boolean);
}

/**
 * @param {Launch} entry
 * @param {Detail} detail
 */
function detailsView({kernel}, {result, launch}) {
    const limits = Object.entries(result?.gate ?? {}).filter(([, limit]) => limit !== null);
    const resets = (result?.resets ?? []).map((/** @type {Record<string, any>} */ reset) => [
        reset.resource,
        count(reset.offset),
        count(reset.size),
        reset.cause,
    ]);
    return element(
        'div.page',
        {},
        section(
            'Call',
            facts([
                ['Kernel', kernel.name],
                ['Symbol', kernel.symbol !== kernel.name && kernel.symbol],
                ['Module', launch?.module],
                ['Stream', launch?.stream],
                ['Grid', launch && extent(launch.grid)],
                ['Block', launch && extent(launch.block)],
                ['Dynamic shared memory', launch && byteCount(launch.dynamic_shared_bytes)],
                ['Cooperative', launch?.cooperative && 'yes'],
            ]),
        ),
        result &&
            section(
                'Replay',
                facts([
                    ['Back end', result.backend],
                    ['Engine entry', result.engine_entry],
                    ['Fell back because', result.fallback_reason],
                    ['Compared with', result.run && `launches ${result.run.first} to ${result.run.last}, at their end`],
                    ['Gate', limits.map((limit) => limit.join(' ')).join(', ') || 'byte identity'],
                    ['Ignored', result.ignored?.join('; ')],
                    ['Poisoned bytes', result.poisoned_bytes],
                    ['Changed nothing', result.changed_nothing && 'an empty kernel would pass this launch'],
                ]),
            ),
        resets.length > 0 &&
            section('Drift that was reset', table(['>Resource', '>Offset', '>Bytes', 'Cause'], resets)),
    );
}

/**
 * @param {Context} context
 * @param {Launch} launch
 */
function tabsOf(context, launch) {
    const {detail, run} = context;
    const divergence = run.report.first_divergence;
    /** @type {Record<string, () => HTMLElement | Promise<HTMLElement>>} */
    const tabs = {};
    if (detail.resources.length > 0) {
        tabs.resources = () => resourcesView(context);
    }
    if (divergence?.launch === launch.index) {
        tabs.divergence = () => divergenceView(divergence);
    }
    if (detail.stages.length > 0) {
        tabs.stages = () => stagesView(context);
    }
    const {presented} = detail;
    if (presented) {
        tabs.presented = () => presentedView(context, presented);
    }
    if (detail.launch) {
        tabs.arguments = () => argumentsView(context);
    }
    tabs.details = () => detailsView(launch, detail);
    return tabs;
}

/**
 * @param {Run} run
 * @param {Launch} launch
 * @param {AbortSignal} signal
 */
export async function launchView(run, launch, signal) {
    const title = [element('h2', {title: launch.kernel.name}, launch.kernel.short), badge(launch.verdict)];
    const words = [`launch ${launch.index}`, `frame ${launch.frame}`];
    const name = `launch/${run.number}/${launch.row}`;
    if (!hasItem(name)) {
        return element(
            'div.launch',
            {},
            element('header', {}, title, element('span.remark', {}, words.join(' · '))),
            placeholder(
                'The details of this launch are not here',
                'They were left out to keep the report small. d4r-view shows all that an archive holds.',
            ),
        );
    }
    /** @type {Detail} */
    const detail = await loadJson(name, signal);
    const tabs = tabsOf({run, row: launch.row, detail, signal}, launch);
    const names = Object.keys(tabs);
    const tab = choiceSetting('tab', names);
    const turn = (/** @type {number} */ step) =>
        go({tab: names[(names.indexOf(tab) + step + names.length) % names.length]});
    bindKeys({t: () => turn(1), T: () => turn(-1)}, signal);
    const {result, launch: call} = detail;
    words.push(
        call ? `<<<${extent(call.grid)}, ${extent(call.block)}>>>` : '',
        result?.backend === 'none' ? '' : result?.backend,
        launch.seconds === null ? '' : duration(launch.seconds),
    );
    const first = result?.run?.first;
    const notices = problemsOf(detail).map((problem) => element('p.notice', {}, problem));
    if (first && first !== launch.index) {
        notices.push(
            element(
                'p.notice',
                {},
                'Compared as part of a run, whose results are under ',
                element('a', {href: addressOf({launch: first})}, `launch ${first}`),
                '.',
            ),
        );
    }
    return element(
        'div.launch',
        {},
        element(
            'header',
            {},
            title,
            element('span.remark', {}, words.filter(Boolean).join(' · ')),
            segments(
                names.map((key) => [key, key[0].toUpperCase() + key.slice(1)]),
                tab,
                (key) => go({tab: key}),
                'tabs',
            ),
        ),
        notices.length > 0 && element('div.notices', {}, notices),
        await tabs[tab](),
    );
}
