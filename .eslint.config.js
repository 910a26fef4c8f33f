// What ./run lint asks of the viewer's scripts and their tests.
import js from '@eslint/js';
import globals from 'globals';

const markupSinks = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'srcdoc'].map((property) => ({
    property,
    message: 'Names from archives must stay text: use element() of dom.js.',
}));

export default [
    js.configs.recommended,
    {
        languageOptions: {globals: globals.browser},
        rules: {
            curly: 'error',
            eqeqeq: 'error',
            'max-len': ['error', 120],
            'no-eval': 'error',
            'no-restricted-properties': ['error', ...markupSinks],
            'no-shadow': 'error',
            'no-var': 'error',
            'prefer-const': 'error',
            quotes: ['error', 'single', {avoidEscape: true}],
            semi: 'error',
        },
    },
    {files: ['tests/**'], languageOptions: {globals: globals.node}},
];
