// The window: the verdict, the list, the dock, and whichever view the address names.
import {showTooltip} from 'd4r/canvas.js';
import {Dock} from 'd4r/dock.js';
import {badge, button, element, fill, menu, messageOf, placeholder, segments} from 'd4r/dom.js';
import {counted} from 'd4r/format.js';
import {showHelp} from 'd4r/help.js';
import {launchView} from 'd4r/launch.js';
import {LaunchList} from 'd4r/launch_list.js';
import {Run} from 'd4r/run.js';
import {loadJson} from 'd4r/source.js';
import {addressOf, bindKeys, choiceSetting, go, numberSetting, onNavigation, setting} from 'd4r/state.js';
import {summaryView} from 'd4r/summary.js';
import {timingsView} from 'd4r/timings.js';

/** @import {Index} from 'd4r/types.js' */

const pages = ['launch', 'summary', 'timings'];
const darkPreference = matchMedia('(prefers-color-scheme: dark)');

function theme() {
    return choiceSetting('theme', darkPreference.matches ? ['dark', 'light'] : ['light', 'dark']);
}

function switchTheme() {
    go({theme: theme() === 'dark' ? 'light' : 'dark'});
}

/** @param {HTMLElement} control */
async function copyLink(control) {
    const link = new URL(addressOf(), location.href).href;
    try {
        await navigator.clipboard.writeText(link);
        fill(control, 'Copied');
        setTimeout(() => fill(control, 'Link'), 1200);
    } catch {
        prompt('A link to this view', link);
    }
}

class Application {
    /** @param {Index} index */
    constructor(index) {
        this.index = index;
        this.header = element('header.top');
        this.main = element('main');
        this.viewLife = new AbortController();
        this.runLife = new AbortController();
        /** @type {{run: Run, list: LaunchList, dock: Dock} | undefined} */
        this.open = undefined;
        const step =
            (/** @type {Parameters<Run['step']>} */ ...search) =>
            () =>
                this.open?.run.step(...search);
        bindKeys({
            n: step(1, (launch) => launch.rank >= 2),
            N: step(-1, (launch) => launch.rank >= 2),
            ArrowRight: step(1, (launch, from) => launch.stage === from.stage),
            ArrowLeft: step(-1, (launch, from) => launch.stage === from.stage),
            p: () => go({page: pages[(pages.indexOf(choiceSetting('page', pages)) + 1) % pages.length]}),
            l: switchTheme,
            '?': showHelp,
        });
        onNavigation(() => this.render());
        darkPreference.addEventListener('change', () => this.render());
    }

    // The archive that the address names, or else the one that decided the verdict.
    get runNumber() {
        const {runs, verdict} = this.index;
        const named = numberSetting('archive', 0) - 1;
        return runs[named]
            ? named
            : Math.max(
                  0,
                  runs.findIndex(({report}) => report.verdict === verdict),
              );
    }

    /** @param {AbortSignal} signal */
    async openRun(signal) {
        if (this.open?.run.number !== this.runNumber) {
            const run = await Run.load(this.runNumber, this.index.runs[this.runNumber]);
            signal.throwIfAborted();
            this.runLife.abort();
            this.runLife = new AbortController();
            this.open = {run, list: new LaunchList(run, this.runLife.signal), dock: new Dock(run, this.runLife.signal)};
            this.open.list.node.hidden = run.launches.length < 2;
            fill(document.body, this.header, this.open.list.node, this.main, this.open.dock.node);
        }
        return this.open;
    }

    /**
     * @param {Run} run
     * @param {string} page
     */
    showHeader(run, page) {
        const {verdict, reason, runs, left_out: leftOut} = this.index;
        const caveats = (run.report.warnings?.length ?? 0) + leftOut.length;
        const archives = runs.map(
            ({report}, number) =>
                /** @type {[string, string]} */ ([String(number + 1), `${report.verdict}: ${report.archive}`]),
        );
        const link = button('Link', 'Copy a link to this view', () => copyLink(link));
        fill(
            this.header,
            element('h1', {}, 'd4r'),
            verdict && badge(verdict),
            element('span.reason', {title: reason}, reason),
            caveats > 0 && element('a.caveats', {href: addressOf({page: 'summary'})}, counted(caveats, 'note')),
            runs.length > 1 &&
                menu('Archive', archives, String(run.number + 1), (archive) =>
                    go({archive, launch: null, resource: null, offset: null}),
                ),
            segments(
                pages.map((name) => [name, name[0].toUpperCase() + name.slice(1)]),
                page,
                (name) => go({page: name}),
                'tabs',
            ),
            element(
                'div.segments',
                {},
                link,
                button(theme() === 'dark' ? 'Light' : 'Dark', 'Key l', switchTheme),
                button('Keys', 'Key ?', showHelp),
            ),
        );
    }

    /**
     * Whether no launch is to blame, as for a gap or a launch with no partner. Then the summary says most.
     * @param {Run} run
     */
    failsAsAWhole({head, report, launches}) {
        return head.compared && report.verdict !== 'pass' && launches.every((launch) => launch.rank < 2);
    }

    async render() {
        this.viewLife.abort();
        this.viewLife = new AbortController();
        const {signal} = this.viewLife;
        document.documentElement.dataset.theme = theme();
        this.main.setAttribute('aria-busy', 'true');
        showTooltip(null);
        let view;
        try {
            const {run, list, dock} = await this.openRun(signal);
            const launch = run.selected;
            const page =
                setting('page') || (launch && (setting('launch') || !this.failsAsAWhole(run)))
                    ? choiceSetting('page', pages)
                    : 'summary';
            this.showHeader(run, page);
            list.show(launch);
            dock.show(launch);
            view =
                launch && page === 'launch'
                    ? await launchView(run, launch, signal)
                    : page === 'timings'
                      ? timingsView(run)
                      : summaryView(run, this.index.left_out);
        } catch (error) {
            view = placeholder('This view could not be shown', messageOf(error));
        }
        if (!signal.aborted) {
            fill(this.main, view).removeAttribute('aria-busy');
            if (!this.main.isConnected) {
                fill(document.body, this.main);
            }
        }
    }
}

try {
    await new Application(await loadJson('index')).render();
} catch (error) {
    document.body.append(placeholder('The data could not be read', messageOf(error)));
}
