// With a validator, Swagger UI would send this server's address to another host.
SwaggerUIBundle({ url: new URL("openapi.json", location.href).href, dom_id: "#docs", validatorUrl: null });
