// Builds elements. Strings only ever become text nodes, so nothing from an archive can turn into markup.

/** @typedef {Node | string | number | false | null | undefined} Child */

/**
 * @param {string} selector  A tag with classes: "div.panel.wide".
 * @param {Record<string, any>} [attributes]  Functions are listeners.
 * @param {(Child | Child[])[]} children
 */
export function element(selector, attributes = {}, ...children) {
    const [tag, ...classes] = selector.split('.');
    const node = document.createElement(tag);
    node.classList.add(...classes.filter(Boolean));
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === 'function') {
            node.addEventListener(name, value);
        } else if (value !== undefined && value !== null) {
            node.setAttribute(name, String(value));
        }
    }
    return fill(node, ...children);
}

/**
 * @param {HTMLElement} node
 * @param {(Child | Child[])[]} children
 */
export function fill(node, ...children) {
    const shown = children.flat().filter((child) => child !== false && child !== null && child !== undefined);
    node.replaceChildren(...shown.map((child) => (child instanceof Node ? child : String(child))));
    return node;
}

/**
 * @param {string} label
 * @param {string} title
 * @param {() => void} click
 */
export function button(label, title, click) {
    return element('button', {type: 'button', title, click}, label);
}

/**
 * @param {string} label
 * @param {string} title
 * @param {boolean} pressed
 * @param {() => void} click
 */
export function toggle(label, title, pressed, click) {
    return element('button', {type: 'button', title, 'aria-pressed': pressed, click}, label);
}

/**
 * Buttons of which one is pressed.
 * @param {[value: string, label: string, title?: string][]} choices
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(choices, chosen, choose, kind = 'segments') {
    return element(
        `div.${kind}`,
        {role: 'group'},
        choices.map(([value, label, title]) => toggle(label, title ?? '', value === chosen, () => choose(value))),
    );
}

/**
 * @param {string} label
 * @param {[value: string, label: string][]} choices
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function menu(label, choices, chosen, choose) {
    const options = choices.map(([value, name]) => new Option(name, value, false, value === chosen));
    const select = /** @type {HTMLSelectElement} */ (element('select', {'aria-label': label, title: label}, options));
    select.addEventListener('change', () => {
        select.blur();
        choose(select.value);
    });
    return select;
}

/**
 * @param {Record<string, any>} attributes
 * @param {string} event
 * @param {(value: string) => void} take
 */
export function input(attributes, event, take) {
    const node = /** @type {HTMLInputElement} */ (element('input', attributes));
    node.addEventListener(event, () => take(node.value));
    return node;
}

/**
 * @param {string[]} headings  A leading ">" sets the column flush right.
 * @param {(Child | Child[])[][]} rows
 */
export function table(headings, rows) {
    const kinds = headings.map((heading) => (heading.startsWith('>') ? 'number' : ''));
    const head = headings.map((heading, column) => element(`th.${kinds[column]}`, {}, heading.replace(/^>/, '')));
    const body = rows.map((cells) =>
        element(
            'tr',
            {},
            cells.map((cell, column) => element(`td.${kinds[column]}`, {}, cell)),
        ),
    );
    return element('table', {}, element('thead', {}, element('tr', {}, head)), element('tbody', {}, body));
}

/**
 * Names with their values; those without one are left out.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
    const known = pairs.filter(([, value]) => value === 0 || Boolean(value));
    return element(
        'dl',
        {},
        known.flatMap(([name, value]) => [element('dt', {}, name), element('dd', {}, value)]),
    );
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} children
 */
export function section(title, ...children) {
    return element('section', {}, element('h3', {}, title), ...children);
}

/** @param {string} verdict */
export function badge(verdict) {
    return element('span.badge', {'data-verdict': verdict}, verdict);
}

/**
 * What stands in place of a view that has nothing to show.
 * @param {string} title
 * @param {Child} [explanation]
 */
export function placeholder(title, explanation) {
    return element('div.placeholder', {}, element('strong', {}, title), element('p', {}, explanation));
}

/** @param {unknown} error */
export function messageOf(error) {
    return error instanceof Error ? error.message : String(error);
}
