// Starts the commands and a headless browser for the tests and the benchmark, and ends them afterwards.
import assert from 'node:assert/strict';
import {spawn, spawnSync} from 'node:child_process';
import {once} from 'node:events';
import {existsSync, mkdirSync, mkdtempSync, rmSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {delimiter, join} from 'node:path';
import {createInterface} from 'node:readline';
import {fileURLToPath, pathToFileURL} from 'node:url';

export const sourceFolder = fileURLToPath(new URL('../../..', import.meta.url));
export const buildFolder = process.env.D4R_BUILD ?? join(sourceFolder, 'build');
export const scratch = mkdtempSync(join(tmpdir(), 'd4r-viewer-'));
const servers = [];
let browser;

process.on('exit', () => {
    servers.forEach((server) => server.kill());
    rmSync(scratch, {recursive: true, force: true});
});

function skip(reason) {
    console.log(`skipped: ${reason}`);
    process.exit(77);
}

export function needServer() {
    if (!existsSync(join(buildFolder, 'bin/d4r-view'))) {
        skip('d4r-view was not built');
    }
}

export async function needBrowser() {
    const names = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable', 'chrome'];
    const folders = process.env.PATH.split(delimiter);
    const executablePath = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
    if (!executablePath) {
        skip('no chromium or chrome on PATH');
    }
    const {chromium} = await import('playwright-core').catch(() => skip('no playwright-core; run npm ci'));
    const args = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map(
        (part) => `--disable-${part}`,
    );
    browser = await chromium.launch({executablePath, args: [...args, '--no-first-run']});
}

export async function finish() {
    servers.forEach((server) => server.kill());
    await browser?.close();
}

export function run(program, ...words) {
    return spawnSync(join(buildFolder, program), words, {encoding: 'utf8', maxBuffer: 1 << 28});
}

/** The paths of the reference and the replay; fixtures/main.cpp says how they differ. */
export function fixture(name) {
    const folder = join(scratch, name);
    if (!existsSync(folder)) {
        mkdirSync(folder);
        const result = run('tests/bin/viewer_fixtures', name, folder);
        assert.equal(result.status, 0, result.stderr ?? result.error);
    }
    return [join(folder, 'reference.d4r'), join(folder, 'replay.d4r')];
}

let reports = 0;

/** Runs a command with --html, and gives the file. */
export function report(status, command, ...words) {
    const path = join(scratch, `report-${++reports}.html`);
    const result = run(`bin/${command}`, ...words, '--html', path);
    assert.equal(result.status, status, result.stderr + result.stdout);
    return {path, url: pathToFileURL(path).href};
}

/** Starts d4r-view, and gives its address. */
export async function serve(...words) {
    const server = spawn(join(buildFolder, 'bin/d4r-view'), words, {stdio: ['ignore', 'pipe', 'ignore']});
    servers.push(server);
    const lines = createInterface(server.stdout);
    const [url] = await Promise.race([once(lines, 'line'), once(lines, 'close')]);
    assert.ok(url, 'd4r-view ended without an address');
    return url;
}

/** One tab, which notes every script error and every request that leaves its own address. */
export class Tab {
    static async open(url, options = {}) {
        const tab = new Tab();
        tab.page = await browser.newPage({viewport: {width: 1440, height: 900}, ...options});
        tab.page.setDefaultTimeout(120000);
        tab.problems = [];
        tab.page.on('pageerror', (error) => tab.problems.push(error.stack));
        tab.page.on('request', (request) => {
            if (!request.url().startsWith(url.split('#')[0]) && !request.url().startsWith('data:')) {
                tab.problems.push(`requested ${request.url()}`);
            }
        });
        await tab.page.goto(url);
        return tab.settle();
    }

    async settle() {
        const frames = () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
        await this.page.evaluate(frames);
        await this.page.waitForSelector('main:not([aria-busy])');
        await this.page.evaluate(frames);
        assert.deepEqual(this.problems, []);
        return this;
    }

    async go(settings) {
        await this.page.evaluate(
            (hash) =>
                new Promise((done) => {
                    addEventListener('hashchange', () => done(), {once: true});
                    location.hash = `${hash}&visit=${performance.now()}`;
                }),
            settings,
        );
        return this.settle();
    }

    async press(...keys) {
        for (const key of keys) {
            await this.page.keyboard.press(key);
            await this.settle();
        }
    }

    async text(selector) {
        return (await this.page.locator(selector).first().innerText()).replace(/\s+/g, ' ').trim();
    }

    /** Waits until the element's text matches, for views that fill in later. */
    async expect(selector, pattern) {
        for (let tries = 0; tries < 300 && !pattern.test(await this.text(selector)); ++tries) {
            await this.page.waitForTimeout(50);
        }
        assert.match(await this.text(selector), pattern);
    }

    /** The colour of a canvas at a place given in shares of its size. */
    colourAt(selector, across, down) {
        return this.page.$eval(
            `${selector} canvas`,
            (canvas, [x, y]) => [
                ...canvas.getContext('2d').getImageData(x * canvas.width, y * canvas.height, 1, 1).data,
            ],
            [across, down],
        );
    }

    /** How many of a canvas's pixels have exactly this colour. */
    countColour(selector, colour) {
        return this.page.$eval(
            `${selector} canvas`,
            (canvas, [red, green, blue]) => {
                const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
                const wanted = (0xff000000 | (blue << 16) | (green << 8) | red) >>> 0;
                return new Uint32Array(data.buffer).filter((pixel) => pixel === wanted).length;
            },
            colour,
        );
    }
}
