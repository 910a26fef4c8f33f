// What d4r-view refuses. It needs no browser.
import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {request} from 'node:http';
import {after, test} from 'node:test';

import {finish, fixture, needServer, run, serve} from './harness.js';

needServer();
after(finish);

const [reference, replay] = fixture('small');
const {port} = new URL(await serve(reference, replay));

function ask(path, headers = {}, method = 'GET') {
    return new Promise((resolve, reject) => {
        const answered = async (response) =>
            resolve({status: response.statusCode, body: Buffer.concat(await response.toArray())});
        request({host: '127.0.0.1', port, path, headers, method, agent: false}, answered).on('error', reject).end();
    });
}

test('it listens on loopback alone', () => {
    const suffix = `:${Number(port).toString(16).toUpperCase().padStart(4, '0')}`;
    const sockets = readFileSync('/proc/net/tcp', 'utf8')
        .split('\n')
        .map((line) => line.trim().split(/\s+/));
    const listening = sockets.filter(([, local, , state]) => state === '0A' && local.endsWith(suffix));
    assert.deepEqual(
        listening.map(([, local]) => local),
        [`0100007F${suffix}`],
    );
});

test('it answers only to the names of loopback', async () => {
    for (const host of ['localhost', `LOCALHOST:${port}`, '127.0.0.1:9000', '[::1]:9000']) {
        assert.equal((await ask('/data/index', {host})).status, 200, host);
    }
    for (const host of ['site.test', `site.test:${port}`, 'localhost.site.test', '127.0.0.1.site.test', '127.0.0.11']) {
        assert.equal((await ask('/', {host})).status, 403, host);
        assert.equal((await ask('/data/index', {host})).status, 403, host);
    }
});

test('it serves nothing but the items of the open archives', async () => {
    const paths = [reference, `/data/${reference}`, '/data/../reference.d4r', '/data/%2e%2e/reference.d4r', '/data/'];
    const items = ['index/1', 'launch/1/0', 'launch/0/12', 'launch/0/-1', 'stage/0/0/0', 'bytes/0/1/other/0/4'];
    for (const path of [...paths, ...items.map((item) => `/data/${item}`)]) {
        assert.equal((await ask(path)).status, 404, path);
    }
    for (const item of ['bytes/0/1/reference/16383/2', 'bytes/0/1/reference/18446744073709551614/4', 'map/0/9/a/b']) {
        assert.ok([404, 422].includes((await ask(`/data/${item}`)).status), item);
    }
    assert.equal((await ask('/data/index', {}, 'DELETE')).status, 405);
    const ranged = await ask('/data/bytes/0/1/reference/0/4', {range: 'bytes=0-9999'});
    assert.equal(ranged.body.toString('hex'), 'ede7c25e');
});

test('a port that is taken, and a file that is no archive, are errors', () => {
    const taken = run('bin/d4r-view', reference, '--port', port);
    assert.equal(taken.status, 2);
    assert.match(taken.stderr, /cannot listen on 127.0.0.1:\d+; choose another --port/);
    const missing = run('bin/d4r-view', reference, `${replay}.missing`);
    assert.equal(missing.status, 2);
    assert.match(missing.stderr, /replay.d4r.missing/);
});
