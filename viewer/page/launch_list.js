// The list of launches, with its filter.
import {element, fill, input, toggle} from 'd4r/dom.js';
import {count} from 'd4r/format.js';
import {Scroller} from 'd4r/scroller.js';
import {bindKeys} from 'd4r/state.js';

/** @import {Launch, Run} from 'd4r/run.js' */

export class LaunchList {
    /**
     * @param {Run} run
     * @param {AbortSignal} signal
     */
    constructor(run, signal) {
        this.run = run;
        this.pattern = '';
        this.onlyProblems = false;
        /** @type {Launch | undefined} */
        this.selected = undefined;
        /** @type {(Launch | number)[]} A number is a frame's heading. */
        this.entries = [];
        this.scroller = new Scroller(
            22,
            (first, end) => this.entries.slice(first, end).map((entry) => this.rowFor(entry)),
            signal,
        );
        this.scroller.node.setAttribute('role', 'listbox');
        this.scroller.node.setAttribute('aria-label', 'Launches');
        this.footer = element('footer');
        const search = input(
            {type: 'search', placeholder: 'Kernel or launch  /', 'aria-label': 'Filter'},
            'input',
            (value) => {
                this.pattern = value.trim().toLowerCase();
                this.filter();
            },
        );
        const problems = toggle('Problems', 'List only launches that are not identical', false, () => {
            this.onlyProblems = !this.onlyProblems;
            problems.setAttribute('aria-pressed', String(this.onlyProblems));
            this.filter();
        });
        this.node = element(
            'nav.launches',
            {},
            element('div.toolbar', {}, search, problems),
            this.scroller.node,
            this.footer,
        );
        const next = () => run.step(1, (launch) => this.passes(launch));
        const previous = () => run.step(-1, (launch) => this.passes(launch));
        bindKeys({'/': () => search.focus(), j: next, ArrowDown: next, k: previous, ArrowUp: previous}, signal);
        this.filter();
    }

    /** @param {Launch} launch */
    passes(launch) {
        const {pattern} = this;
        const matches =
            !pattern ||
            launch.kernel.name.toLowerCase().includes(pattern) ||
            launch.kernel.symbol.toLowerCase() === pattern ||
            String(launch.index) === pattern;
        return matches && (!this.onlyProblems || launch.rank >= 1);
    }

    filter() {
        const shown = this.run.launches.filter((launch) => this.passes(launch));
        this.entries = [];
        shown.forEach((launch, place) => {
            if (launch.frame !== shown[place - 1]?.frame) {
                this.entries.push(launch.frame);
            }
            this.entries.push(launch);
        });
        const total = this.run.launches.length;
        fill(
            this.footer,
            shown.length === total ? '' : `${count(shown.length)} of `,
            count(total),
            total === 1 ? ' launch' : ' launches',
        );
        this.scroller.resize(this.entries.length);
    }

    /** @param {Launch | number} entry */
    rowFor(entry) {
        if (typeof entry === 'number') {
            return element('div.frame-heading', {}, `Frame ${entry}`);
        }
        const note = entry.errorText || (entry.rank >= 2 && entry.verdict !== 'identical' ? entry.verdict : '');
        return element(
            'div.launch-row',
            {
                role: 'option',
                title: entry.kernel.name,
                'aria-selected': entry === this.selected,
                'data-verdict': entry.look,
                click: () => this.run.select(entry),
            },
            element('i.dot'),
            element('span.index', {}, entry.index),
            element('span.name', {}, entry.kernel.short),
            element('span.note', {}, note),
        );
    }

    /** @param {Launch | undefined} launch */
    show(launch) {
        this.selected = launch;
        const place = launch ? this.entries.indexOf(launch) : -1;
        if (place >= 0) {
            this.scroller.reveal(place);
        } else {
            this.scroller.draw();
        }
    }
}
