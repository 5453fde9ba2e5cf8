// Reads and checks what the page sends.
import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import * as z from 'zod';
import { parseDuration } from '../util/duration.ts';
import { Refusal } from './guard.ts';
import type { OrderRequest } from './protocol.ts';

const maxBodyBytes = 4 * 1024 * 1024;
const maxPauseMs = 365 * 24 * 3_600_000;

const redriveSchema = z.strictObject({ ids: z.array(z.string()) });

function isPauseLength(text: string): boolean {
  const ms = parseDuration(text) ?? 0;
  return ms >= 1000 && ms <= maxPauseMs;
}

const orderSchema = z
  .strictObject({
    action: z.enum(['retry', 'pause', 'resume', 'rollback']),
    ids: z.array(z.string()).optional(),
    all: z
      .strictObject({
        namespace: z
          .string()
          .regex(/^[a-z0-9-]{1,63}$/, 'is no namespace')
          .optional(),
        clusters: z.array(z.string()).optional(),
      })
      .optional(),
    revisions: z.record(z.string(), z.int().positive()).optional(),
    reason: z.string().max(300, 'may have at most 300 characters').optional(),
    duration: z.string().refine(isPauseLength, 'must be like 30m or 2h, from a second up to a year').optional(),
    seenAt: z.number().optional(),
  })
  .refine(({ ids, all }) => !ids !== !all, 'must have either ids or all')
  .refine(({ action, all }) => !all || action === 'pause' || action === 'resume', 'must name its releases by ids')
  .refine(({ action, duration }) => !duration || action === 'pause', 'can have a duration only for a pause');

async function bodyOf(request: IncomingMessage): Promise<unknown> {
  if (!(Number(request.headers['content-length']) <= maxBodyBytes)) {
    throw new Refusal(413, `The request must state its length, of at most ${maxBodyBytes} bytes.`);
  }
  return json(request).catch(() => undefined);
}

export async function idsIn(request: IncomingMessage): Promise<string[]> {
  const { data } = redriveSchema.safeParse(await bodyOf(request));
  if (!data) throw new Refusal(400, 'The request must be JSON with a list of ids.');
  return data.ids;
}

export async function orderIn(request: IncomingMessage): Promise<OrderRequest> {
  const { data, error } = orderSchema.safeParse(await bodyOf(request));
  if (data) return data;
  const [{ path, message, code }] = error.issues as [z.core.$ZodIssue];
  const isSentence = ['custom', 'too_big', 'invalid_format'].includes(code);
  throw new Refusal(400, `The ${String(path.at(-1) ?? 'request')} ${isSentence ? message : `is wrong: ${message}`}.`);
}

export function numberIn({ searchParams }: URL, name: string): number {
  const text = searchParams.get(name) ?? '';
  if (!/^\d{1,15}$/.test(text)) throw new Refusal(400, `"${name}" must be a whole number.`);
  return Number(text);
}
