"""Someone at Prefect's UI, in Chromium."""

import re
from contextlib import contextmanager

from service import eventually


class Person:
    def __init__(self, service, page):
        self.service, self.page = service, page
        page.set_default_timeout(30_000)
        self.requested = []
        page.on("request", lambda request: self.requested.append(request.url))
        page.goto(service.url)
        page.fill("input[type=password]", service.password)
        page.keyboard.press("Enter")
        page.wait_for_url("**/dashboard*")

    def open(self, deployment, part=""):
        self.page.goto(f"{self.service.url}/v2/deployments/deployment/{self.service.deployment(deployment).id}{part}")

    def click(self, name, role="button", within=None):
        (within or self.page).get_by_role(role, name=name, exact=True).first.click()

    def field(self, key):
        return self.page.get_by_label(re.compile(f"^{key}( \\(Optional\\))?$", re.I)).last

    def add_row(self, key, *texts):
        """To a list, or to a mapping's rows."""
        label = self.page.get_by_text(f"{key} (Optional)", exact=True)
        box = label.locator("xpath=ancestor::*[.//button[normalize-space()='Add item']][1]")
        self.click("Add item", within=box)
        for k, text in enumerate(texts):
            box.locator("textarea, input").nth(k - len(texts)).fill(text)

    def choose(self, key, value):
        self.click(f"Select {key}")
        self.click(value, "option")

    def submit(self, **fields):
        """Ends on the page of the run, and returns it."""
        for key, value in fields.items():
            self.field(key).fill(str(value))
        self.click("Submit")
        self.page.get_by_text("View run").click()
        self.page.wait_for_url("**/flow-run/**")
        return re.search(r"flow-run/([\w-]+)", self.page.url)[1]

    def wait_for(self, run):
        eventually(lambda: self.service.state(run).is_final())
        return self.service.client.read_flow_run(run)

    def run(self, deployment, **fields):
        self.open(deployment, "/run")
        return self.wait_for(self.submit(**fields))

    def read_artifact(self):
        self.page.reload()
        self.click("Artifacts", "tab")
        self.page.locator("a[href*='/artifact']").first.click()

    def duplicate(self, deployment, name, **fields):
        self.open(deployment, "/duplicate")
        self.page.wait_for_load_state("networkidle")  # or the form is reset under our hands
        self.page.get_by_label("Name", exact=True).fill(name)
        for key, value in fields.items():
            self.field(key).fill(str(value))
        self.click("Save")
        self.page.get_by_text("Deployment created").wait_for()

    def save_schedule(self, **fields):
        dialog = self.page.get_by_role("dialog")
        dialog.get_by_role("textbox", name="Value", exact=True).fill("2")
        dialog.get_by_role("combobox", name="Interval").click()
        self.click("Seconds", "option")
        for key, value in fields.items():
            self.field(key).fill(str(value))
        self.click("Save", within=dialog)
        dialog.wait_for(state="detached")

    def toggle_schedule(self):
        with self.page.expect_response(lambda response: response.request.method == "PATCH"):
            self.page.get_by_role("complementary").get_by_role("switch").first.click()


@contextmanager
def at_the_screen(service, browser):
    with browser() as page:
        person = Person(service, page)
        yield person
        assert all(url.startswith((service.url, "data:", "blob:")) for url in person.requested)
