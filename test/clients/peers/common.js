// What the TypeScript clients' checks share. CONTROL is the address that runChecks serves.
import { setTimeout } from "node:timers/promises";
import { Chokepoint } from "./chokepoint.ts";

export const control = async (action) => (await fetch(`${process.env.CONTROL}/${action}`)).text();
export const actingFor = (personToken) => new Chokepoint(process.env.CHOKEPOINT_KEY, personToken);
export const textOf = (result) => result.content[0].text;
export const limit = { timeout: 120_000 };

export const capabilities = { elicitation: { form: {} }, sampling: {} };
export const elicited = () => ({ action: "accept", content: { name: "alice" } });
export const sampled = () => ({ role: "assistant", model: "scripted", content: { type: "text", text: "Hello" } });

export async function until(done) {
  for (const deadline = Date.now() + 60_000; !(await done()); await setTimeout(50)) {
    if (Date.now() > deadline) throw new Error(`still waiting for ${done}`);
  }
}
