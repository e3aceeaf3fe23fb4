// For the scripts that Node.js runs. .ci/run installs these two packages.
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
];
