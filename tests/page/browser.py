"""A headless Chromium, used as a reader would: by clicks and keys."""

import json
import os
import shutil
import unittest

try:
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service
    from selenium.webdriver.support.select import Select
except ImportError:
    webdriver = None


class Browser:
    def __init__(self):
        if not (webdriver and shutil.which("chromium") and shutil.which("chromedriver")):
            raise unittest.SkipTest("needs chromium, chromedriver and Selenium")
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.ignore_local_proxy_environment_variables()
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        flags = ["--headless=new", "--disable-gpu", "--disable-dev-shm-usage", "--disable-smooth-scrolling"]
        # The browser's own updates and look-ups go nowhere.
        flags += ["--disable-component-update", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium does not start as root otherwise.
        for flag in flags:
            options.add_argument(flag)
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)

    def open(self, path, width=1366, height=768, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.driver.get(path.as_uri())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.one(selector).text

    def click(self, selector, words):
        """The first of those elements whose text, or tooltip in a picture, starts with the words."""
        next(
            each for each in self.all(selector) if each.get_property("textContent").startswith(words)
        ).click()

    def choose(self, label, words):
        Select(self.one(f'select[aria-label="{label}"]')).select_by_visible_text(words)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def point_at(self, selector, x, y):
        """Actions that start there, counted from the element's top left corner."""
        target = self.one(selector)
        x, y = x - target.rect["width"] / 2, y - target.rect["height"] / 2
        return webdriver.ActionChains(self.driver, duration=0).move_to_element_with_offset(target, x, y)

    def errors(self):
        """Since the last time. They include what the page's security policy blocked."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """The addresses that exported pages asked for, themselves included, since the last time."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
        return [each["request"]["url"] for each in sent if each["documentURL"].startswith("file:")]
