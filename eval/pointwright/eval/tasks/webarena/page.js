// Every way in which an evaluator reads a page. A task file chooses one by name, and gives it data.

(request) => {
  function walk([kind, ...parts], item) {
    const value = (tree) => walk(tree, item);
    const [first, second, third] = parts;
    switch (kind) {
      case "constant": return first;
      case "document": return document;
      case "item": return item;
      case "function": return (each) => walk(first, each);
      case "list": return [...value(first)];
      case "number": return parseFloat(value(first));
      case "or": return value(first) || value(second);
      case "plus": return value(first) + value(second);
      case "try": return attempt(() => value(first), () => value(second));
    }
    const owner = value(first);
    if (parts.at(-1) && owner == null) return undefined; // After `?.`.
    return kind === "get" ? owner[second] : owner[second](...third.map(value));
  }

  function attempt(read, otherwise) {
    try {
      return read();
    } catch {
      return otherwise();
    }
  }

  const one = (selector, within = document) => within.querySelector(selector);
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const alternatives = (text) => text.split(" |OR| ");

  // The shop's order page has a tbody for each product, and a cell's second class names its column.
  const products = () => all("#my-orders-table tbody");
  const cell = (product, column) => all("td", product).findLast((each) => each.classList[1] === column);
  const ordered = (skus) => products().find((product) => skus.includes(cell(product, "sku").outerText.trim()));

  // The forum's post is the root of its comments. Each entry is who wrote what and when, and whom it answers.
  function thread(node = one("#main"), level = 0, ancestors = []) {
    const user = one(".fg-inherit", node).outerText;
    const time = new Date(one(".comment__main > header > h1 > span > time", node).dateTime);
    const replies = all(`.comment[data-level="${level + 1}"]`, node);
    const own = { user, time, ancestors, content: one(".comment__content", node).outerText };
    return [own, ...replies.flatMap((reply) => thread(reply, level + 1, [...ancestors, user]))];
  }
  const latest = (entries) => entries.reduce((newest, each) => (each.time > newest.time ? each : newest));

  const PRICE = ".product-info-main > div.product-info-price > div.price-box.price-final_price > span > span";
  const readers = {
    locator: (tree) => walk(tree),
    address: () => location.href,
    content: () => (document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "") + document.documentElement.outerHTML,
    images: (selector) =>
      all(selector || "img").flatMap((each) => (each.matches("img") ? each : all("img", each))).map((image) => image.src),

    get_query_text: (selector) => one(selector).textContent,
    get_query_text_lowercase: (selector) => one(selector).textContent.toLowerCase(),
    gitlab_get_project_memeber_role(account) {
      const names = all("td[data-label='Account'] span.gl-avatar-labeled-sublabel").map((each) => each.outerText);
      return all("td.col-max-role span")[names.indexOf(`@${account}`)].outerText;
    },
    reddit_get_latest_comment_content_by_username: (name) => latest(thread().filter(({ user }) => user === name)).content,
    reddit_get_parent_comment_username_of_latest_comment_by_username(name) {
      // What lies below one of the user's own comments is not searched.
      const own = thread().filter(({ user, ancestors }) => user === name && ancestors.length && !ancestors.includes(name, 1));
      return latest(own).ancestors.at(-1);
    },
    shopping_get_num_reviews: () => parseInt(one("#tab-label-reviews-title").outerText.split(" ")[1]) || 0,
    shopping_get_order_product_name_list: () => products().map((each) => cell(each, "name").outerText).join(" |OR| "),
    shopping_get_order_product_option: (sku, option) =>
      all("dt", cell(ordered([sku]), "name")).find((term) => term.outerText === option).nextElementSibling.outerText,
    shopping_get_order_product_quantity: (skus) => Number(cell(ordered(alternatives(skus)), "qty").outerText.slice("Ordered".length)) || 0,
    shopping_get_product_attributes: (names) =>
      all("#productDetails_detailBullets_sections1 > tbody > *")
        .filter((row) => alternatives(names).some((name) => row.children[0].outerText.toLowerCase().includes(name.toLowerCase())))
        .map((row) => row.children[1].outerText)
        .join(", "),
    shopping_get_product_price: () => parseFloat(one(PRICE).outerText.slice(1)) || 0,
    shopping_get_rating_as_percentage: () => parseFloat(one(".rating-result").title) || 0,
  };

  const { reader, given, otherwise } = JSON.parse(request);
  return attempt(() => readers[reader](...given), () => otherwise);
}
