// The SQL page.
export {};
