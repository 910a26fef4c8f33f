// d4r-view in a browser: whole archives, loaded on demand.
import assert from 'node:assert/strict';
import {after, test} from 'node:test';

import {finish, fixture, needBrowser, needServer, serve, Tab} from './harness.js';

needServer();
await needBrowser();
after(finish);

const tab = await Tab.open(await serve(...fixture('small')));

test('opens on the first failure, and shows the pixel under the pointer', async () => {
    await tab.expect('.top', /FAIL launch 6 /);
    await tab.expect('.readout', /Pixel \(401, 203\).* G 0.5 3800 0.50146 3803 \+3 B/);
    await tab.go('launch=10&mode=replay&x=12.5&y=20.5&zoom=20');
    const box = await tab.page.locator('.picture').boundingBox();
    await tab.page.mouse.move(box.x + box.width / 2 - 20, box.y + box.height / 2);
    await tab.expect('.readout', /Pixel \(11, 20\)/);
    await tab.page.mouse.move(box.x + box.width / 2 - 40, box.y + box.height / 2);
    await tab.expect('.readout', /Pixel \(10, 20\).* R 0.25 3400 NaN 7e00/);
});

test('any part of any buffer can be read', async () => {
    await tab.go('launch=7&type=f32');
    await tab.press('d');
    await tab.expect('.readout', /Offset 280,000 .*Reference 2 40000000 Replay -2 c0000000/);
    await tab.expect('.buffer .scroller', /2 140002 140004 140006 -2 140002/);
    await tab.press('D');
    await tab.expect('.readout', /Offset 20 /);
    await tab.go('launch=7&resource=1&type=u32&offset=16380');
    await tab.expect('.readout', /Reference 1589831661 5ec2e7ed/);
});

test('any slice can be chosen, and an image can be set against its state before', async () => {
    await tab.go('launch=8&resource=5&slice=0&pair=time');
    await tab.expect('.readout', /Before After ulps R 0.00787 01 0.01575 02 \+1/);
});

test('a stage dump is a heat map and a matrix, and opens on its first difference', async () => {
    await tab.go('launch=7&tab=stages');
    await tab.expect('.readout', /%f1 Thread 5 \(warp 0, lane 5\) Reference -43 Replay -43.00001\d* ulps 3/);
    assert.equal(await tab.page.getByLabel('Block').inputValue(), '1');
    assert.deepEqual(await tab.page.locator('.heat-map h3').allInnerTexts(), ['Registers by threads', 'Matrix']);
    const box = await tab.page.locator('.heat-map .surface').last().boundingBox();
    await tab.page.mouse.move(box.x + 27 + 3.5 * 72, box.y + 18 + 1.5 * 20);
    await tab.expect('.readout', /Row 1, column 3 Reference -43 .* ulps 3/);
});

test('mip levels and pitched textures have their own rows', async () => {
    const layouts = await Tab.open(await serve(...fixture('layouts')));
    await layouts.go('resource=1');
    await layouts.expect('.readout', /Pixel \(1, 2\).* 74 4a 76 4c \+2/);
    await layouts.go('resource=2&x=3.5&y=1.5&zoom=64');
    await layouts.expect('.readout', /Pixel \(3, 1\).* 68 44 70 46 \+2/);
});

test('a lean archive says what it lacks', async () => {
    const lean = await Tab.open(await serve(fixture('lean')[0]));
    for (const resource of [1, 2]) {
        await lean.go(`resource=${resource}`);
        await lean.expect('.placeholder', /lean archive holds only digests.*d4r-archive expand/);
    }
});

test('of 100,000 launches only those in sight are in the page, and the last can be reached', async () => {
    const long = await Tab.open(await serve(fixture('long')[0]));
    await long.expect('.launches footer', /^100,000 launches$/);
    await long.page.$eval('.launches .scroller', (list) => (list.scrollTop = list.scrollHeight));
    await long.expect('.launches .rows', /100000 stage19$/);
    assert.ok((await long.page.locator('.launch-row').count()) < 60);
    await long.page.locator('.launch-row').last().click();
    await long.expect('.launch > header', /launch 100000 · frame 5000/);
    await long.page.getByLabel('Filter').fill('stage7');
    await long.expect('.launches footer', /^5,000 of 100,000/);
});

test('a frame shows its presented image, if it has one', async () => {
    await tab.go('launch=10&tab=presented&x=12.5&y=20.5&zoom=20');
    await tab.expect('.readout', /Pixel \(12, 20\) Presented R \S+ 0c G \S+ 14 B \S+ 03/);
    await tab.go('launch=2&tab=presented');
    await tab.expect('.launch .tabs', /^Resources Arguments Details$/);
});
