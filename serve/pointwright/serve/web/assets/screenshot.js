// A file as pixels to show and as text to send. Both must be the same upright image.

const TURNED_ALIKE = ["image/jpeg", "image/png"]; // By browsers and by the server, where EXIF says so.

export async function readScreenshot(file) {
  let bitmap;
  try {
    bitmap = await createImageBitmap(file, { imageOrientation: "from-image", colorSpaceConversion: "none" });
  } catch {
    throw new Error("This file is not an image that the browser can read. Save it as PNG, JPEG or WebP.");
  }
  return { bitmap, dataUrl: await asDataUrl(TURNED_ALIKE.includes(file.type) ? file : await asPng(bitmap)) };
}

function asPng(bitmap) {
  const canvas = new OffscreenCanvas(bitmap.width, bitmap.height);
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  return canvas.convertToBlob();
}

function asDataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}
