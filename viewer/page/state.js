// What is being looked at. All of it is in the address, so that any view can be linked to.

/** @typedef {Record<string, string | number | null>} Changes  Null removes a key. */

let current = new URLSearchParams(location.hash.slice(1));
let render = () => {};
let pending = 0;
// Whether the view was asked for in full, by a link or the history, rather than reached from another.
export let isLinked = true;

/** @param {string} key */
export function setting(key, fallback = '') {
    return current.get(key) ?? fallback;
}

/**
 * @param {string} key
 * @param {number} fallback
 */
export function numberSetting(key, fallback) {
    const value = parseFloat(setting(key));
    return Number.isFinite(value) ? value : fallback;
}

/**
 * The setting if it is one of the choices, else the first of them.
 * @param {string} key
 * @param {string[]} choices
 */
export function choiceSetting(key, choices) {
    return choices.includes(setting(key)) ? setting(key) : choices[0];
}

/** @param {Changes} changes */
function changed(changes) {
    const next = new URLSearchParams(current);
    for (const [key, value] of Object.entries(changes)) {
        if (value === null) {
            next.delete(key);
        } else {
            next.set(key, String(value));
        }
    }
    return next;
}

/** @param {Changes} changes */
export function addressOf(changes = {}) {
    return `#${changed(changes)}`;
}

/**
 * Shows another view, as a step in the browser's history.
 * @param {Changes} changes
 */
export function go(changes) {
    clearTimeout(pending);
    history.replaceState(null, '', addressOf());
    isLinked = false;
    current = changed(changes);
    history.pushState(null, '', addressOf());
    render();
}

/**
 * Records a change that a view has made to itself. Browsers limit how often the address may change.
 * @param {Changes} changes
 */
export function remember(changes) {
    current = changed(changes);
    clearTimeout(pending);
    pending = setTimeout(() => history.replaceState(null, '', addressOf()), 150);
}

/** @param {() => void} callback */
export function onNavigation(callback) {
    render = callback;
    addEventListener('hashchange', () => {
        clearTimeout(pending);
        isLinked = true;
        current = new URLSearchParams(location.hash.slice(1));
        render();
    });
}

/**
 * @param {Record<string, () => void>} actions  By KeyboardEvent.key; arrows may have "Shift+" in front.
 * @param {AbortSignal} [signal]
 */
export function bindKeys(actions, signal) {
    addEventListener(
        'keydown',
        (event) => {
            const target = /** @type {HTMLElement} */ (event.target);
            const isField = target.matches('input, select');
            if (isField && (event.key === 'Escape' || event.key === 'Enter')) {
                target.blur();
            }
            const key = event.shiftKey && event.key.startsWith('Arrow') ? `Shift+${event.key}` : event.key;
            if (!isField && !event.ctrlKey && !event.metaKey && !event.altKey && Object.hasOwn(actions, key)) {
                event.preventDefault();
                actions[key]();
            }
        },
        {signal},
    );
}
