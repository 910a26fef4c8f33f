// The viewer at full size: 100,000 launches in d4r-view, and the HTML for 30 failing 1440p frames.
import {statSync} from 'node:fs';

import {finish, fixture, needBrowser, needServer, report, run, serve, Tab} from '../viewer/browser/harness.js';

needServer();
await needBrowser();

function show(description, value, most) {
    const verdict = most === undefined ? '' : `  at most ${most}: ${value <= most ? 'met' : 'MISSED'}`;
    console.log(`${description.padEnd(68)} ${value.toFixed(3).padStart(8)}${verdict}`);
    process.exitCode ||= value > most ? 1 : 0;
}

async function timed(work) {
    const start = performance.now();
    return [await work(), (performance.now() - start) / 1000];
}

/** The main thread's processor time for each frame of scrolling, in milliseconds. */
async function frameCost(tab, selector, step) {
    const frames = 240;
    const session = await tab.page.context().newCDPSession(tab.page);
    await session.send('Performance.enable', {timeDomain: 'threadTicks'});
    const spent = async () =>
        (await session.send('Performance.getMetrics')).metrics.find(({name}) => name === 'TaskDuration').value;
    const before = await spent();
    await tab.page.$eval(
        selector,
        async (node, [count, distance]) => {
            const {x, y, width} = node.getBoundingClientRect();
            for (let frame = 0; frame < count; ++frame) {
                const deltaY = frame % 40 < 20 ? -distance : distance;
                node.scrollTop += deltaY;
                node.dispatchEvent(new WheelEvent('wheel', {deltaY, clientX: x + width / 2, clientY: y + 40}));
                await new Promise(requestAnimationFrame);
            }
        },
        [frames, step],
    );
    return (1000 * ((await spent()) - before)) / frames;
}

const long = fixture('long');
const [url, starting] = await timed(() => serve(...long));
const [tab, opening] = await timed(() => Tab.open(url));
show('d4r-view compares two archives of 100,000 launches, s', starting);
show('the page then opens on their first failure, s', opening);
const sixtyHertz = 1000 / 60;
show(
    'scrolling their list, over the time of a frame at 60 Hz',
    (await frameCost(tab, '.scroller', 3000)) / sixtyHertz,
    1,
);
show(
    'zooming their grid, over the time of a frame at 60 Hz',
    (await frameCost(tab, '.grid .surface', 20)) / sixtyHertz,
    1,
);
show('their HTML, MB', statSync(report(1, 'd4r-compare', ...long).path).size / 1e6, 25);

const frames = fixture('1440p');
const [, plain] = await timed(() => run('bin/d4r-compare', ...frames));
const [html, withHtml] = await timed(() => report(1, 'd4r-compare', ...frames));
show('the HTML for 30 failing 1440p frames, MB', statSync(html.path).size / 1e6, 25);
show('d4r-compare with that --html, over d4r-compare without', withHtml / plain);
const summary = await Tab.open(`${html.url}#page=summary`);
const admission = (await summary.page.locator('.notice').allInnerTexts()).find((line) => line.includes('reduced'));
console.log(`It says: ${admission ?? 'nothing of what it left out: MISSED'}`);
process.exitCode ||= admission ? 0 : 1;
await finish();
