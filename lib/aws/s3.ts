import { buffer } from 'node:stream/consumers';
import type { Readable } from 'node:stream';
import { GetObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { clientOptions } from './client-options.ts';

const client = new S3Client(clientOptions);

export async function readObject(object: { Bucket: string; Key: string }, abortSignal: AbortSignal): Promise<Buffer> {
  const { Body } = await client.send(new GetObjectCommand(object), { abortSignal });
  return buffer(Body as Readable);
}
