// --html, opened from a file as a CI artifact would be.
import assert from 'node:assert/strict';
import {readFileSync, statSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {after, test} from 'node:test';
import {inflateSync} from 'node:zlib';

import {finish, fixture, needBrowser, report, run, scratch, sourceFolder, Tab} from './harness.js';

await needBrowser();
after(finish);

const small = report(1, 'd4r-compare', ...fixture('small'));
const tab = await Tab.open(small.url);
const magenta = [255, 0, 255];
const example = join(sourceFolder, 'tests/hardware/recordings/example.d4r');

function itemsOf({path}) {
    const items = readFileSync(path, 'utf8').matchAll(/id="item:[^"]+">([^<]*)</g);
    return Buffer.concat([...items].map(([, digits]) => inflateSync(Buffer.from(digits, 'base64')))).toString('latin1');
}

test('opens on the verdict and the worst pixel of the first failure', async () => {
    assert.match(await tab.page.title(), /^FAIL: launch 6 \(resolve, frame 2\)/);
    await tab.expect('.top', /FAIL launch 6 \(resolve, frame 2\)/);
    await tab.expect('.launch > header', /^resolve different launch 6/);
    await tab.expect('.readout', /Pixel \(401, 203\).* G 0.5 3800 0.50146 3803 \+3 B/);
});

test('one wrong pixel shows in the difference at any zoom, and the panes move together', async () => {
    const largest = [255, 240, 140];
    await tab.go('launch=6&mode=difference&zoom=0.1');
    assert.ok((await tab.countColour('.picture', largest)) > 0);
    await tab.go('launch=6&mode=split');
    await tab.press('w');
    await tab.expect('.zoom', /^6400%$/);
    await tab.go('launch=6&mode=split&channel=g&x=401.5&y=203.5&zoom=32');
    assert.deepEqual(await tab.colourAt('.picture', 0.25, 0.25), [188, 188, 188, 255]);
    assert.deepEqual(await tab.colourAt('.picture', 0.75, 0.25), [188, 188, 188, 255]);
    assert.deepEqual(await tab.colourAt('.picture', 0.25, 0.75), [...largest, 255]);
});

test('the wipe and the flicker show both sides, and NaNs are marked until that is turned off', async () => {
    const view = 'launch=10&x=10.5&y=20.5&zoom=32';
    const isMarked = async () => (await tab.countColour('.picture', magenta)) > 500;
    await tab.go(`${view}&mode=wipe&wipe=0.8`);
    assert.equal(await isMarked(), false);
    const box = await tab.page.locator('.picture').boundingBox();
    await tab.page.mouse.move(box.x + 0.8 * box.width, box.y + 100);
    await tab.page.mouse.down();
    await tab.page.mouse.move(box.x + 0.2 * box.width, box.y + 100);
    await tab.page.mouse.up();
    await tab.settle();
    assert.equal(await isMarked(), true);
    await tab.press('x');
    assert.equal(await isMarked(), false);
    await tab.press('x', '3');
    const seen = new Set();
    for (let tries = 0; tries < 200 && seen.size < 2; ++tries) {
        seen.add(await isMarked());
        await tab.page.waitForTimeout(50);
    }
    assert.equal(seen.size, 2);
});

test('channels and exposure change the picture, and the address leads back to it', async () => {
    await tab.go('launch=6&mode=reference&x=401.5&y=203.5&zoom=32');
    await tab.press('g');
    assert.deepEqual(await tab.colourAt('.picture', 0.5, 0.5), [188, 188, 188, 255]);
    await tab.press('E', 'E');
    assert.deepEqual(await tab.colourAt('.picture', 0.5, 0.5), [137, 137, 137, 255]);
    await tab.page.waitForURL(/exposure=-1/);
    const linked = await Tab.open(tab.page.url());
    assert.deepEqual(await linked.colourAt('.picture', 0.5, 0.5), [137, 137, 137, 255]);
    await linked.page.close();
});

test('packed and layered formats give their exact values', async () => {
    await tab.go('launch=8&resource=4');
    await tab.expect('.readout', /Pixel \(1, 1\).* R 1 3ff 0.99804 3fd -2 .* A 1 003 1 003/);
    await tab.press(']');
    await tab.expect('.readout', /Pixel \(2, 1\).* G 1 7f -1 81 -254/);
    await tab.expect('.view .toolbar', /slice 2/);
});

test('a buffer is typed, and jumps between differences', async () => {
    await tab.go('launch=7&type=f32');
    await tab.expect('.readout', /Offset 20 .*Reference 1.25 3fa00000 Replay 1.5 3fc00000/);
    await tab.press('d');
    await tab.expect('.readout', /Offset 280,000 .*Reference 2 40000000 Replay -2 c0000000/);
    await tab.press('d');
    await tab.expect('.view footer', /No next difference/);
    await tab.press('D');
    await tab.expect('.readout', /Offset 20 /);
});

test('buffer contents stay out unless they are asked for', () => {
    const [weight, neighbour] = ['ede7c25e', '0000c842']; // the weights, and the value 100 among the results
    assert.ok(!itemsOf(small).includes(weight) && !itemsOf(small).includes(neighbour));
    const asked = itemsOf(report(1, 'd4r-compare', ...fixture('small'), '--html-contents'));
    assert.ok(asked.includes(neighbour) && !asked.includes(weight));
});

test('arguments are decoded, and a pointer leads to its place', async () => {
    await tab.go('launch=7&tab=arguments&type=f32');
    await tab.expect('.page', /pointer resource 1 .* pointer resource 2 \+ 20 .* f32 0.75/);
    await tab.page.getByRole('link', {name: 'resource 2 + 20'}).click();
    await tab.expect('.readout', /Offset 20 /);
    await tab.go('launch=6&tab=arguments');
    await tab.expect('.page', /surface resource 3 640x360 rgba16f/);
});

test('keys and the grid move between launches', async () => {
    await tab.go('launch=1');
    const steps = {j: 2, n: 6, ArrowRight: 10, N: 8, k: 7, ArrowLeft: 3};
    for (const [key, launch] of Object.entries(steps)) {
        await tab.press(key);
        await tab.expect('.launch > header', new RegExp(`launch ${launch} `));
    }
    await tab.page.goBack();
    await tab.expect('.launch > header', /launch 7 /);
    const box = await tab.page.locator('.grid').boundingBox();
    await tab.page.mouse.click(box.x + box.width - 40, box.y + 18 + 36);
    await tab.expect('.launch > header', /launch 10 /);
    await tab.expect('.dock', /PSNR, dB \(full-range\)/);
});

test('names stay text', async () => {
    await tab.go('launch=1&tab=details');
    await tab.expect('.page', /Kernel <\/script><img src=x onerror="window.attacked=1">\{\{items\}\}/);
    await tab.go('page=summary');
    assert.equal(await tab.page.evaluate(() => window.attacked ?? document.images.length), 0);
});

test('there is a light and a dark theme', async () => {
    const background = () => tab.page.$eval('body', (body) => getComputedStyle(body).backgroundColor);
    await tab.go('launch=6');
    assert.equal(await background(), 'rgb(255, 255, 255)');
    await tab.press('l');
    assert.equal(await background(), 'rgb(23, 25, 29)');
});

test('a limited report keeps its size, the worst pixel of each frame, and says what it left out', async () => {
    const limited = report(1, 'd4r-compare', ...fixture('360p'), '--html-limit', '1');
    assert.ok(statSync(limited.path).size <= 1e6 && statSync(limited.path).size > 6e5);
    const other = await Tab.open(`${limited.url}#launch=6`);
    await other.expect('.readout', /Pixel \(213, 120\).* \+50\d G/);
    await other.expect('.view footer', /Reduced \d+:1/);
    await other.go('page=summary');
    await other.expect('.page', /Left out of this report 6 of 6 differing images are reduced/);
    assert.equal(run('bin/d4r-compare', ...fixture('360p'), '--html', limited.path, '--html-limit', '0').status, 2);
});

test('a replay shows its images and its timings', async () => {
    const words = [example, '--launch', '1,12', '--numerics', 'ieee', '--time-runs', '1'];
    const other = await Tab.open(`${report(1, 'd4r-replay', ...words).url}#launch=12`);
    await other.expect('.readout', /Pixel .* Reference Replay ulps/);
    await other.go('page=timings');
    await other.expect('.timings', /reconstruct 1 [\d.]+ [µm]?s/);
});

test('a replay shows stage dumps, a histogram of ulps and a baseline', async () => {
    const engine = join(scratch, 'engine.json');
    writeFileSync(engine, '{"kernels": [{"match": "exposure", "fallback": "untested"}]}');
    const words = [example, '--launch', '1', '--backend', 'cpu', '--type', 'f32'];
    const saved = join(scratch, 'saved.d4r');
    assert.equal(run('bin/d4r-replay', ...words, '--auto-stages', '-o', saved).status, 0);
    const inexact = ['--numerics', 'ieee', '--reference', saved, '--auto-stages'];
    const probed = await Tab.open(report(1, 'd4r-replay', ...words, ...inexact).url);
    await probed.go('launch=1&tab=resources');
    await probed.expect('.histogram', /\d ulp \d/);
    await probed.go('launch=1&tab=stages');
    await probed.expect('.readout', /Thread \d+ .* ulps \d/);
    const engines = ['--engine', engine, '--baseline', engine, '--time-runs', '1'];
    const timed = await Tab.open(`${report(0, 'd4r-replay', ...words, ...engines).url}#page=timings`);
    await timed.expect('.timings', /Baseline Speed-up exposure 1 .*×/);
});

test('--bisect shows the PTX around the first divergence', async () => {
    const words = [example, '--launch', '1', '--numerics', 'ieee', '--bisect'];
    const other = await Tab.open(`${report(1, 'd4r-replay', ...words).url}#launch=1&tab=divergence`);
    await other.expect('.listing [aria-current]', /^83 lg2\.approx/);
    await other.expect('.page', /operand %f32 .* result %f31/);
});

test('a report of several archives opens on the one that fails', async () => {
    const exact = join(sourceFolder, 'tests/hardware/recordings/pointers_and_copies.d4r');
    const both = await Tab.open(report(1, 'd4r-replay', exact, example, '--launch', '1', '--numerics', 'ieee').url);
    await both.expect('.launch > header', /exposure different/);
    await both.go('archive=1');
    await both.expect('.launch > header', /identical/);
});

test('a replay that could not be done says why', async () => {
    const other = await Tab.open(report(2, 'd4r-replay', `${example}.missing`).url);
    await other.expect('.top', /ERROR .*example.d4r.missing/);
});

test('has the presented images, reduced where the limit is low', async () => {
    await tab.go('launch=6&tab=presented&x=12.5&y=20.5&zoom=20');
    await tab.expect('.readout', /Pixel \(12, 20\) Presented R \S+ 0c G \S+ 14 B \S+ 02/);
    const reduced = await Tab.open(report(1, 'd4r-compare', ...fixture('small'), '--html-limit', '1').url);
    await reduced.go('launch=10&tab=presented&x=254.5&y=200.5&zoom=20');
    await reduced.expect('.readout', /Pixel \(25\d, 200\), for its \d×\d Presented R \S+ f\w G \S+ c8 B \S+ 03/);
});
