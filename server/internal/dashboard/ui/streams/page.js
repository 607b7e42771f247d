// The Streams page.
export {};
