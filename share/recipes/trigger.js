// @ts-check
/// <reference path="./trigger.d.ts" />
// An OpenClaw trigger script. The gateway supplies exec, json and trigger.
const probe = "~/probe.sh";

const previous = JSON.stringify(trigger.state ?? null).replaceAll("'", "'\\''");
const { aggregated } = await exec({ command: `oc-gate --output trigger --previous '${previous}' -- ${probe}` });

// A broken probe still gives a verdict, after its complaint. With none, the job itself fails.
const verdict = aggregated.split("\n").find((line) => line.startsWith('{"fire"'));
if (!verdict) throw new Error(aggregated);
json(JSON.parse(verdict));
