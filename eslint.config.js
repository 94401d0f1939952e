import js from "@eslint/js";
import globals from "globals";

/** What tests/browser/page.js and the tests themselves put on a page's global object. */
const inTestPages =
  "Feed configure diagnostics at clock count feed feedOf element show columns spy tile chart events held inner released axe".split(
    " ",
  );

export default [
  { ignores: ["target", "dist", "www/dist", "www/wasm"] },
  js.configs.recommended,
  { files: ["www/**"], languageOptions: { globals: { ...globals.browser, WASM_BASE64: "readonly" } } },
  {
    files: ["scripts/**", "tests/**", "benches/**"],
    languageOptions: { globals: { ...globals.node, ...globals.browser, Chart: "readonly" } },
  },
  {
    files: ["tests/**"],
    languageOptions: { globals: Object.fromEntries(inTestPages.map((name) => [name, "readonly"])) },
  },
];
