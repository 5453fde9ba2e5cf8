// Lends control planes to one test file after another, since starting one costs more than most files' tests.
// `scripts/check.js` gives this file to the test runner as its global setup.
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { files } from '../../lib/sandbox/flags.ts';
import { startSandbox } from '../../lib/sandbox/sandbox.ts';
import { remember } from './reset.ts';

const variable = 'HELMQ_TEST_CONTROL_PLANES';

async function startPlane() {
  const sandbox = await startSandbox({ isFrugal: true });
  return { sandbox, reset: await remember(sandbox) };
}

type Plane = Awaited<ReturnType<typeof startPlane>>;

/** One that is ready or being reset. More would only use up CPU while they idle. */
let spare: Promise<Plane> | undefined;
let loans = 0;
const lent = new Set<Promise<unknown>>();

/** A loan lasts as long as the borrower's connection, so a test file that dies gives its control plane back too. */
async function lend(borrower: Socket) {
  const returned = new Promise((resolve) => borrower.on('error', () => {}).once('close', resolve));
  borrower.resume();
  const wanted = spare ?? startPlane();
  spare = undefined;
  const plane = await wanted;
  const directory = mkdtempSync(join(plane.sandbox.directory, 'loan-'));
  borrower.write(`${JSON.stringify({ ...plane.sandbox, directory, loan: ++loans })}\n`);
  await returned;
  rmSync(directory, { recursive: true, force: true });
  if (spare) return plane.sandbox.stop();
  spare = plane.reset().then(() => plane);
  // The next borrower is told.
  spare.catch(() => plane.sandbox.stop());
}

const server = createServer((borrower) => {
  const loan = lend(borrower).catch((error) => borrower.end(`${JSON.stringify({ error: error.stack })}\n`));
  lent.add(loan);
});

export async function globalSetup() {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  process.env[variable] = String((server.address() as AddressInfo).port);
}

export async function globalTeardown() {
  server.close();
  await Promise.all(lent);
  await (await spare?.catch(() => undefined))?.sandbox.stop();
}

/** A control plane that is as good as new, with an empty `directory`. Outside `npm test` it is a new one. */
export async function borrowSandbox(options = {}): Promise<Plane['sandbox'] & { loan?: number }> {
  if (!process.env[variable]) return startSandbox(options);
  const lender = connect(Number(process.env[variable]), '127.0.0.1');
  const [line] = await once(createInterface({ input: lender }), 'line');
  const { error, ...sandbox } = JSON.parse(line);
  if (error) throw new Error(`there is no control plane: ${error}`);
  return { ...sandbox, stop: async () => void lender.destroy() };
}

/** The key of the API server's certificate. It is not in `directory`, which is empty on a loan. */
export const servingKey = ({ kubeconfig }: Plane['sandbox']) =>
  readFileSync(join(dirname(kubeconfig), files.certificateKey));
