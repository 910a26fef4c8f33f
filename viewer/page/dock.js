// The panel along the bottom, which shows the whole run: the grid, and the plot where there is a PSNR.
import {onDrag} from 'd4r/canvas.js';
import {element} from 'd4r/dom.js';
import {clamp} from 'd4r/format.js';
import {FrameAxis} from 'd4r/frame_axis.js';
import {Grid, gridLegend} from 'd4r/grid.js';
import {Plot, plottedStages} from 'd4r/plot.js';
import {bindKeys} from 'd4r/state.js';

/** @import {Launch, Run} from 'd4r/run.js' */

export class Dock {
    /**
     * @param {Run} run
     * @param {AbortSignal} signal
     */
    constructor(run, signal) {
        const axis = new FrameAxis(run.frames);
        this.grid = new Grid(run, axis, signal);
        this.plot = plottedStages(run).length > 0 ? new Plot(run, axis, signal) : null;
        const handle = element('div.handle', {title: 'Drag to resize; o hides and shows this panel'});
        const heading = (/** @type {string} */ title, /** @type {HTMLElement[]} */ legend) =>
            element('header', {}, element('h3', {}, title), legend);
        const plotTitle = `PSNR, dB (${run.report.psnr_definition})`;
        this.node = element(
            'div.dock',
            {},
            handle,
            element('div.panel', {}, heading('Frames × stages', gridLegend(run)), this.grid.node),
            this.plot && element('div.panel', {}, heading(plotTitle, this.plot.legend), this.plot.node),
        );
        this.node.style.height = `${clamp(50 + 14 * run.stages.length, 160, Math.max(160, innerHeight * 0.28))}px`;
        this.node.hidden = run.launches.length < 2;
        onDrag(handle, () => (event) => {
            this.node.style.height = `${clamp(innerHeight - event.clientY, 60, innerHeight - 160)}px`;
        });
        bindKeys({o: () => (this.node.hidden = !this.node.hidden)}, signal);
    }

    /** @param {Launch | undefined} launch */
    show(launch) {
        if (this.plot) {
            this.plot.selected = launch;
        }
        this.grid.show(launch);
    }
}
