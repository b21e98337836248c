# Debian's Selenium belongs to the system's Python, and this test needs no PyTorch.
if(EXISTS /etc/debian_version AND EXISTS /usr/bin/python3)
    set(test_python /usr/bin/python3)
endif()
fusescope_python_test(page test_page.py)
