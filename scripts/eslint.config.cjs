const { configs } = require("../target/tools/node/node_modules/@eslint/js");

const globals = { __dirname: "readonly", Buffer: "readonly", URL: "readonly", process: "readonly" };

module.exports = [{ ignores: ["target/"] }, configs.recommended, { languageOptions: { globals } }];
