// npm run bench -- [SCENARIO...] [--runs 3] [--releases 200] [--concurrency 4] [--minutes 10] [--only REGEX] [--requests]
import { availableParallelism, cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { crowd } from './crowd.ts';
import { idle } from './idle.ts';
import { lambda } from './lambda.ts';
import { chain, change, outage, stuck } from './latency.ts';
import { health, ready, repair, restless } from './objects.ts';
import { type Results, table } from './report.ts';
import { review } from './review.ts';
import { soak } from './soak.ts';
import type { BenchOptions } from './stage.ts';
import { podinfo, scale, small } from './throughput.ts';
import { watcher } from './watcher.ts';
import { footprint } from './footprint.ts';
import { frozen } from './frozen.ts';

/** One that cannot run says what it lacks. */
type Scenario = (options: BenchOptions) => Promise<Results> | string;

const scenarios: Record<string, Scenario> = {
  small,
  podinfo,
  stuck,
  outage,
  crowd,
  change,
  chain,
  repair,
  health,
  ready,
  restless,
  idle,
  scale,
  watcher,
  footprint,
  lambda,
  frozen,
  review,
  soak,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: 'string', default: '3' },
    releases: { type: 'string', default: '200' },
    concurrency: { type: 'string', default: '4' },
    minutes: { type: 'string', default: '10' },
    only: { type: 'string', default: '' },
    requests: { type: 'boolean', default: false },
  },
});

function count(name: 'runs' | 'releases' | 'concurrency' | 'minutes') {
  if (!/^[1-9]\d*$/.test(values[name])) throw new Error(`--${name} must be a whole number above zero`);
  return Number(values[name]);
}

const options: BenchOptions = {
  runs: count('runs'),
  releases: count('releases'),
  concurrency: count('concurrency'),
  minutes: count('minutes'),
  only: new RegExp(values.only),
  requests: values.requests,
};
const unknown = positionals.find((name) => !Object.hasOwn(scenarios, name));
if (unknown) throw new Error(`there is no scenario "${unknown}", only ${Object.keys(scenarios).join(', ')}`);

console.log(
  `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
);
for (const name of positionals.length > 0 ? positionals : Object.keys(scenarios)) {
  const results = await scenarios[name](options);
  console.log(`\n## ${name}\n\n${typeof results === 'string' ? `Not run: ${results}.` : table(results)}`);
}
