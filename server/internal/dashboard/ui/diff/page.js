// The Diff page.
export {};
