// Gives named items of data: from the file itself in a report, and from the server in d4r-view.

/** @import {Excerpt} from 'd4r/types.js' */

export const isServed = document.documentElement.dataset.source === 'server';

/** @param {string} name */
export function hasItem(name) {
    return isServed || document.getElementById(`item:${name}`) !== null;
}

/** @param {string} name */
function embedded(name) {
    const characters = atob(document.getElementById(`item:${name}`)?.textContent ?? '');
    const bytes = new Uint8Array(characters.length);
    for (let at = 0; at < bytes.length; ++at) {
        bytes[at] = characters.charCodeAt(at);
    }
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate')));
}

/**
 * @param {string} name
 * @param {AbortSignal} [signal]
 */
async function open(name, signal) {
    if (!isServed) {
        return embedded(name);
    }
    const response = await fetch(`data/${name}`, {signal}).catch(() => {
        throw new Error('d4r-view does not answer; is it still running?');
    });
    if (!response.ok) {
        throw new Error(await response.text());
    }
    return response;
}

/**
 * @param {string} name
 * @param {AbortSignal} [signal]
 */
export async function loadBytes(name, signal) {
    return new Uint8Array(await (await open(name, signal)).arrayBuffer());
}

/**
 * @param {string} name
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function loadJson(name, signal) {
    return (await open(name, signal)).json();
}

/** @type {Promise<Excerpt[]> | undefined} */
let excerpts;

/**
 * What a report holds of a resource. Throws, with the reason, if that is nothing.
 * @param {import('d4r/types.js').ResourceContext} context
 */
export async function loadExcerpt({run, row, resource, figures}) {
    excerpts ??= loadJson('excerpts');
    const excerpt = (await excerpts).find(({key}) => key === `${run.number}/${row}/${resource.id}`);
    if (excerpt?.absent) {
        throw new Error(excerpt.absent);
    }
    if (!excerpt) {
        const reason = figures.differing_bytes
            ? 'It was left out to keep the report within --html-limit.'
            : 'A report holds only what differs.';
        throw new Error(`${reason} d4r-view shows all that an archive holds.`);
    }
    return excerpt;
}
