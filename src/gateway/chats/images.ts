import { firstValueFrom } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import { within } from '../../async/wait.js';
import { imageTypeOf } from '../../messages/image-type.js';
import type { InboundMessage } from '../../messages/inbound.js';
import { ANSWER_MS, isTransientStatus, Refusal, retrying } from './channels/refusal.js';
import type { ChatAttachment } from './channel.js';

const MOST_MIB = 20;

type Image = NonNullable<InboundMessage['images']>[number];

const tooLarge = (): Refusal => new Refusal(`a message's images may have ${MOST_MIB} MiB`, false);

async function download(attachment: ChatAttachment, room: number, signal: AbortSignal): Promise<Buffer> {
  const { ok, status, body } = await attachment.download(signal);
  if (!ok) {
    await body?.cancel();
    throw new Refusal(`its download was answered with ${status}`, isTransientStatus(status));
  }
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    if ((size += chunk.length) > room) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function imageOf(attachment: ChatAttachment, room: number): Promise<Image & { readonly size: number }> {
  const notAnImage = new Refusal('only PNG, JPEG, GIF and WebP images come in', false);
  if (!attachment.mimeType?.startsWith('image/')) throw notAnImage;
  if ((attachment.bytes ?? 0) > room) throw tooLarge();
  const bytes$ = within({ who: 'its download', timeoutMs: ANSWER_MS }, ({ signal }) =>
    download(attachment, room, signal),
  );
  const bytes = (await firstValueFrom(bytes$.pipe(retrying(true)))) ?? Buffer.of();
  const data = bytes.toString('base64');
  // Not by its label, since Slack may answer with a login page and a 200.
  const mimeType = imageTypeOf(data);
  if (mimeType === undefined) throw notAnImage;
  return { data, mimeType, size: bytes.length };
}

/** Never rejects. `leftOut` says why each of the other attachments is missing. */
export async function imagesIn(
  attachments: readonly ChatAttachment[],
): Promise<{ images: Image[]; leftOut: string[] }> {
  const images: Image[] = [];
  const leftOut: string[] = [];
  let room = MOST_MIB * 2 ** 20;
  for (const attachment of attachments) {
    try {
      const { size, ...image } = await imageOf(attachment, room);
      images.push(image);
      room -= size;
    } catch (error) {
      // Any other error may quote an address that holds a token.
      leftOut.push(error instanceof Refusal ? messageOf(error) : 'its download failed');
    }
  }
  return { images, leftOut };
}
