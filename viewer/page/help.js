// The list of keys.
import {button, element, section} from 'd4r/dom.js';

const groups = {
    Launches: [
        ['↓ ↑ j k', 'Next and previous launch'],
        ['→ ←', 'This stage in the next and previous frame'],
        ['n N', 'Next and previous failure'],
        ['/', 'Filter the list'],
        ['t T', 'Next and previous tab'],
        ['] [', 'Next and previous resource or stage'],
    ],
    Window: [
        ['p', 'Launch, summary, timings'],
        ['o', 'Hide and show the grid'],
        ['l', 'Light or dark'],
        ['?', 'These keys'],
    ],
    Images: [
        ['1 2 3', 'Split, wipe, flicker'],
        ['4 5 6', 'Reference, replay, difference'],
        ['r g b a', 'One channel, or all again'],
        ['e E', 'More and less exposure'],
        ['x', 'Mark NaNs and infinities'],
        ['+ - 0 f', 'Zoom in, out, 1:1, to fit'],
        ['w', 'Go to the worst pixel'],
        ['Shift+arrows', 'Pan'],
    ],
    Buffers: [['d D', 'Next and previous difference']],
};

export function showHelp() {
    if (document.querySelector('dialog')) {
        return;
    }
    const sections = Object.entries(groups).map(([title, keys]) =>
        section(
            title,
            element(
                'dl',
                {},
                keys.flatMap(([names, action]) => [
                    element(
                        'dt',
                        {},
                        names.split(' ').map((name) => element('kbd', {}, name)),
                    ),
                    element('dd', {}, action),
                ]),
            ),
        ),
    );
    const dialog = /** @type {HTMLDialogElement} */ (
        element(
            'dialog',
            {'aria-label': 'Keys', close: () => dialog.remove()},
            element('div.keys', {}, sections),
            element(
                'footer',
                {},
                element('span.remark', {}, 'The wheel zooms images, the grid and the plot; dragging moves them.'),
                button('Close', 'Escape', () => dialog.close()),
            ),
        )
    );
    document.body.append(dialog);
    dialog.showModal();
}
