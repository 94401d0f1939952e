declare const WASM_BASE64: string;
