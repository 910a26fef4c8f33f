// What the program showed on its screen for a launch's frame.
import {element, facts, messageOf, placeholder, section} from 'd4r/dom.js';
import {pictureView} from 'd4r/image_view.js';
import {loadOverview} from 'd4r/picture.js';
import {hasItem} from 'd4r/source.js';

/** @import {Context, Presented} from 'd4r/types.js' */

/**
 * @param {Context} context
 * @param {Presented} presented
 */
export async function presentedView({run, signal}, presented) {
    const {frame, image, title} = presented;
    const name = `presented/${run.number}/${frame}`;
    const absence = `The presented image of frame ${frame} is not here`;
    if (!hasItem(name)) {
        return placeholder(absence, 'It was left out to keep the report within --html-limit. d4r-view shows them all.');
    }
    const inspector = element('div');
    const content = await loadOverview(name, image, signal)
        .then((picture) => pictureView({signal, inspector, names: ['Presented'], tools: []}, image, picture))
        .catch((error) => placeholder(absence, messageOf(error)));
    const about = facts([
        ['Frame', frame],
        ['Image', title],
        ['VkFormat', presented.vulkan_format],
        ['Colour space', presented.colour_space === 0 ? 'sRGB' : `VkColorSpaceKHR ${presented.colour_space}`],
    ]);
    return element('div.split', {}, content, element('aside', {}, section('Presented', about), inspector));
}
