import { findBinaries } from "../../src/sandbox/binaries.ts";

/** Runs once before the end-to-end tests, so that they do not each start an install. */
export default async function setup() {
  await findBinaries({ env: process.env, say: console.log });
}
